"""The README's and the tutorial's commands run, and print what the pages say."""

import re
import shutil
import subprocess

import pytest

from propensa.simulation.example import TRUE_EFFECT
from tests.presentation.manual import ROOT, blocks, like_a_clone, shell

NUMBER = r"-?\d+(?:\.\d+)?"


def effects_on_gpa(printed):
    return [float(figure) for figure in re.findall(rf"raise 'gpa' by ({NUMBER})", " ".join(printed.split()))]


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="curl or jq is not on PATH")
def test_the_readme_goes_from_upload_to_result_and_report(server, tmp_path):
    over_http, *without_a_server = blocks("README.md", "bash")
    # A job that first has to compile its kernels can outlast one wait.
    patient = re.sub(r"^(.*wait=55.*)$", r"while \1 | grep -E 'queued|running'; do :; done", over_http, flags=re.M)
    printed = shell(patient, like_a_clone(tmp_path, server), server)
    assert effects_on_gpa(printed) == [pytest.approx(TRUE_EFFECT, abs=0.05)]
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert effects_on_gpa(shell("\n".join(without_a_server), tmp_path)) == [pytest.approx(TRUE_EFFECT, abs=0.05)]


def test_the_readme_runs_in_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(like_a_clone(tmp_path))
    exec("\n".join(blocks("README.md", "python")), {})
    assert effects_on_gpa(capsys.readouterr().out) == [pytest.approx(TRUE_EFFECT, abs=0.05)]


def test_the_readme_names_targets_that_make_has():
    targets = re.findall(r"^make (\w+)", "\n".join(blocks("README.md", "sh")), re.MULTILINE)
    assert "propensa serve --example" in subprocess.check_output(["make", "--dry-run", *targets], cwd=ROOT, text=True)


def alike(shown, printed):
    """The same words, and numbers that differ no more than another machine's arithmetic makes them."""
    words = [re.sub(NUMBER, "#", line).split() for line in (shown, printed)]
    figures = [list(map(float, re.findall(NUMBER, line))) for line in (shown, printed)]
    return words[0] == words[1] and figures[1] == pytest.approx(figures[0], rel=0.02, abs=0.035)


def test_the_tutorial_prints_what_it_shows(tmp_path):
    steps = shell("echo ====\n".join(blocks("docs/tutorial.md", "bash")), like_a_clone(tmp_path)).split("====")
    for shown, printed in zip(blocks("docs/tutorial.md", "text"), steps, strict=True):
        for line in shown.splitlines():
            assert any(alike(line, other) for other in printed.splitlines()), f"{line}\nis not in\n{printed}"
    assert "Effects by first_generation" in (tmp_path / "report.html").read_text()


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
