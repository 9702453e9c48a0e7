"""Clients are generated and run by the commands of their page, against a real server."""

import re
import shutil

import pytest

from propensa.simulation.example import TRUE_EFFECT
from tests.presentation.manual import blocks, like_a_clone, shell

SETTINGS, PYTHON, TYPESCRIPT, CSHARP = blocks("docs/clients.md", "bash")
WITH_NPM = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")


def check_client(commands, server, folder):
    printed = shell(f"exec 2>&1\n{SETTINGS}{commands}", like_a_clone(folder, server), server)
    [estimate] = re.findall(r"^gpa: (\S+), reliable: [Tt]rue$", printed, re.MULTILINE)
    assert float(estimate) == pytest.approx(TRUE_EFFECT, abs=0.05)
    return printed


@pytest.mark.parametrize(
    "commands", [pytest.param(PYTHON, id="python"), pytest.param(TYPESCRIPT, id="typescript", marks=WITH_NPM)]
)
def test_a_generated_client_uploads_waits_and_reads_the_result(commands, server, tmp_path):
    assert not re.search("(?<!npm )warn|⚠", check_client(commands, server, tmp_path), re.IGNORECASE)
