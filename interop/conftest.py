import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "ozma"


@pytest.fixture
def ozma(tmp_path, monkeypatch):
    """Runs the program in a scratch folder, which is also the test's, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(arguments: str) -> str:
        done = subprocess.run([PROGRAM, *arguments.split()], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
