"""scripts_test.py OZMA SOURCE: the scripts for BOINC and Slurm, against stand-ins for those programs' commands."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from common import run, write_job
from create_work import work_options

STAND_INS = {
    "squeue": "",
    "scontrol": 'echo "$CONFIGURATION"',
    "sbatch": '[ "$(wc -l <calls)" -lt "${MOST_CALLS:-99}" ] && echo "$@" >>calls && wc -l <calls',
}


def check_boinc_limits(deploy, folder):
    for unit, memory in (("units/unit-0000.yaml", "1.2e9"), ("input.cs1", "5e8")):
        usual = work_options(deploy, folder / unit)
        assert usual["rsc_memory_bound"] == memory and usual["min_quorum"] == "2", usual
        changed = work_options(deploy, folder / unit, "--rsc_memory_bound 4e9 --rsc_fpops_bound 1e19")
        assert changed == usual | {"rsc_memory_bound": "4e9", "rsc_fpops_bound": "1e19"}, changed
        template = ElementTree.parse(deploy / usual["wu_template"]).find("workunit")
        assert usual.keys().isdisjoint(element.tag for element in template)


def check_slurm_arrays(folder):
    tools = folder / "tools"
    tools.mkdir()
    for name, body in STAND_INS.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)

    def submit(**settings):
        calls = folder / "units/calls"
        calls.write_text("")
        environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"} | settings
        done = subprocess.run([folder / "units/submit.sh"], env=environment, capture_output=True, text=True)
        return done, [line.removeprefix("--parsable ") for line in calls.read_text().splitlines()]

    assert submit(CONFIGURATION="MaxArraySize            = 1001")[1][0] == "--array=0,1,2,3,4 unit.sbatch 0"
    in_threes = ["--array=0,1,2 unit.sbatch 0", "--array=0,1 unit.sbatch 3"]
    for settings in (
        {"CONFIGURATION": "MaxArraySize            = 3"},
        {"CONFIGURATION": "MaxArraySize = 1001\nSchedulerParameters = bf_continue,max_array_tasks=3,defer"},
        {"CONFIGURATION": "MaxArraySize = 1001", "OZMA_ARRAY_SIZE": "3"},
    ):
        done, calls = submit(**settings)
        assert calls[:2] == in_threes and "afterok:1:2" in calls[2] and "5 of 5 units" in done.stdout, (calls, done)
    done, _ = submit(OZMA_ARRAY_SIZE="3", MOST_CALLS="1")
    assert done.returncode == 1 and "after 3 units" in done.stderr and "OZMA_ARRAY_SIZE" in done.stderr, done
    assert submit(CONFIGURATION="MaxArraySize = 0")[0].returncode == 2


with tempfile.TemporaryDirectory() as scratch:
    write_job(sys.argv[1], Path(scratch), seconds=2)
    run(sys.argv[1], "split", "job.yaml", "--units", 5, "--pack", "--slurm", "-o", "units", cwd=scratch)
    check_boinc_limits(Path(sys.argv[2]) / "deploy/boinc", Path(scratch))
    check_slurm_arrays(Path(scratch))
