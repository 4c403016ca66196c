"""What the tests of both schedulers share."""

import os
import shutil
import subprocess
import sys
import time

SIGNALS = "--pulse 100:150:0.774 --pulse 101:40:1.4:20us --tone 300kHz:3"
JOB = """input: input.cs1
sample_rate: 2.5MHz
center_frequency: 1420MHz
search: [peaks, pulse]
dm_min: 97
dm_max: 104
false_alarms: 1e-4
"""


def run(*words, cwd=None, env=None, status=0):
    result = subprocess.run([str(word) for word in words], cwd=cwd, env=env, capture_output=True, text=True)
    assert status is None or result.returncode == status, f"{words}: {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            skip(f"there is no {program}")


def skip(reason):
    print("SKIPPED:", reason)
    sys.exit()


def wait_for(what, holds, seconds=240):
    end = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.05)
    print(what, flush=True)
    return value


def write_job(ozma, folder, seconds):
    """With three signals and many checkpoints. It takes one core about so long, which leaves time to interrupt it."""
    (folder / "job.yaml").write_text(JOB)
    samples = 4_000_000
    run(ozma, "simulate", "-o", "input.cs1", "--samples", samples, *SIGNALS.split(), cwd=folder)
    before = os.times().children_user
    run(ozma, "run", "job.yaml", "--device", "cpu", "--threads", 1, "-o", "trial", cwd=folder)
    samples *= max(6, round(seconds / (os.times().children_user - before)))
    run(ozma, "simulate", "-o", "input.cs1", "--overwrite", "--samples", samples, *SIGNALS.split(), cwd=folder)
