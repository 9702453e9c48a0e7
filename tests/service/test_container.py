"""What a container imposes, made real in a mount namespace of the test's own. It needs no root."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import propensa
from propensa.caches import find_writable_caches
from tests.service.servers import CHEAP, embedded, students
from tests.support.server import PROPENSA

UNSHARE = ["unshare", "--map-root-user", "--mount"]
CACHE_SETTINGS = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")


@pytest.fixture(scope="module")
def namespaces():
    if subprocess.run(shlex.join([*UNSHARE, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("this system gives users no mount namespace")


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core cannot show a quota")
@pytest.mark.parametrize(
    "quota",
    [
        "echo 50000 100000 > cpu.max",
        "mkdir cpu; echo 50000 > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us",
    ],
    ids=["cgroup 2", "cgroup 1"],
)
def test_jobs_and_arrow_keep_to_the_cpu_quota(namespaces, quota):
    program = "from propensa.run import *; limit_arrow_threads(); print(available_cores(), pa.cpu_count())"
    script = f'mount -t tmpfs quota /sys/fs/cgroup; cd /sys/fs/cgroup; {quota}; exec "$@"'
    printed = subprocess.check_output([*UNSHARE, "sh", "-ec", script, "sh", sys.executable, "-c", program], text=True)
    assert printed == "1 1\n"


def test_a_read_only_root_compiles_once_and_draws_a_report(namespaces, tmp_path):
    server, home = embedded(tmp_path), tmp_path / "home"
    writable = server.data_dir
    writable.mkdir()
    home.mkdir()
    sealed = shlex.join(map(str, (tmp_path, "/tmp", Path(propensa.__file__).parents[1], sys.prefix)))
    server.program = tmp_path / "in-container"
    server.program.write_text(
        f"""#!/bin/sh -e
        [ "$HOME" = {home} ] || HOME={home} exec {shlex.join(UNSHARE)} "$0" "$@"
        mount --bind {writable} {writable}
        for folder in {sealed}; do mount --rbind -o ro "$folder" "$folder"; done
        mount -o remount,bind,ro /
        unset TMPDIR {" ".join(CACHE_SETTINGS)}
        cd {tmp_path}
        exec {PROPENSA} "$@"
        """
    )
    server.program.chmod(0o700)

    def kernels_after_a_job():
        id = server.client.submit(dataset, CHEAP | {"methods": [{"type": "matching"}]})
        assert server.client.result(id)["outcomes"][0]["headline"]["estimate"] > 0
        return id, {path: path.stat().st_mtime_ns for path in writable.rglob("*.nbc")}

    with server:
        dataset = server.client.upload(students())
        id, compiled = kernels_after_a_job()
        assert "<svg" in server.client.get(f"/v1/analyses/{id}/report").text
        for child in server.children():
            child.kill()
        assert compiled and kernels_after_a_job()[1] == compiled
    assert list(writable.glob("tmp/propensa-*/matplotlib/font*")) and not list(writable.glob("tmp/matplotlib-*"))


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Gives the cache folder that a process would choose, whose usual one holds a kernel and cannot be written."""
    (tmp_path / "image/numba/kernels").mkdir(parents=True)
    (tmp_path / "image/numba/kernels/grow.nbc").write_text("compiled")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda *_: False)

    def choose():
        monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path / "image")})
        find_writable_caches("1.0")
        return Path(os.environ["XDG_CACHE_HOME"])

    return choose


def test_the_kernels_that_an_image_was_built_with_are_used(stand_in, tmp_path):
    folder = stand_in()
    assert folder != tmp_path / "image" and (folder / "numba/kernels/grow.nbc").read_text() == "compiled"
    assert stand_in() == folder


def test_a_cache_folder_that_others_can_write_is_not_used(stand_in):
    shared = stand_in()
    shared.chmod(0o777)
    assert stand_in() != shared
