"""Runs ozma_create_work in a project folder whose BOINC tools only print their arguments."""

import os
import subprocess
import tempfile
from pathlib import Path


def work_options(deploy, unit, extra=""):
    """The options that create_work gets for a unit. As there, the last of a name holds."""
    with tempfile.TemporaryDirectory() as name:
        tools = Path(name) / "bin"
        tools.mkdir()
        for tool, body in {"stage_file": "", "create_work": 'echo "$@"'}.items():
            (tools / tool).write_text(f"#!/bin/sh\n{body}\n")
            (tools / tool).chmod(0o755)
        command = [Path(deploy) / "bin/ozma_create_work", unit]
        environment = os.environ | {"OZMA_WORK_OPTIONS": extra}
        words = subprocess.check_output(command, cwd=name, env=environment, text=True).split()
    return {key[2:]: value for key, value in zip(words, words[1:], strict=False) if key.startswith("--")}
