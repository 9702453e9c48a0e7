"""Runs the commands of a page of the manual, in a folder laid out like a clone after `make run`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.server import environment

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def like_a_clone(folder, server=None):
    (folder / ".venv").symlink_to(sys.prefix)
    for name in ("propensa", "openapi"):
        (folder / name).symlink_to(ROOT / name)
    made = shutil.ignore_patterns("node_modules", "build", "propensa_client", "propensa.d.ts")
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=made)
    if server:
        (folder / "propensa-data").symlink_to(server.data_dir)
    return folder


def shell(script, folder, server=None):
    """What it prints. Any command that fails ends it."""
    script = script.replace("http://127.0.0.1:8000", server.url) if server else script
    options = {"cwd": folder, "env": environment() | {"no_proxy": "127.0.0.1"}, "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
