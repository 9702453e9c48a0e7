"""Defaults that depend on the machine."""

import pytest

from propensa_store import settings


@pytest.mark.parametrize(
    ("own", "file", "limit", "expected"),
    [
        ("0::/", "memory.max", 2**30, 768 * 2**20),
        ("0::/system.slice/propensa", "system.slice/memory.max", 2**30, 768 * 2**20),
        ("4:memory:/docker/1f\n3:cpu,cpuacct:/", "memory/memory.limit_in_bytes", 2**31, 1536 * 2**20),
        ("0::/", "memory.max", "max", 8 * 2**30),
        ("0::/", "memory.max", 2**36, 8 * 2**30),
    ],
)
def test_a_containers_memory_caps_the_default_limits(tmp_path, monkeypatch, own, file, limit, expected):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(f"{limit}\n")
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(settings, "CGROUPS", tmp_path)
    monkeypatch.setattr(settings, "OWN_CGROUPS", tmp_path / "own")
    assert settings.Settings().max_job_memory == settings.Settings().max_upload_memory == expected
    assert settings.Settings(max_job_memory="20GiB").max_job_memory == 20 * 2**30
