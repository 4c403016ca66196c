"""Runs an `ozma search` several times and prints one row of bench/run's table."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass

RUNS = 5
FFT_SIZE = 32768
SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6}


@dataclass(order=True)
class Run:
    search_s: float  # as Ozma reports it: from the first read to the last candidate
    wall_s: float
    cpu_s: float
    peak_bytes: int
    candidates: int


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - start
    elapsed = re.search(r": ([\d.]+) ([mu]?s)(?: at |, or )", output)
    found = re.search(r"(\d+) candidates? in ", output)
    if status != 0 or not elapsed or not found or "warning" in output:
        sys.exit(output)
    search_s = float(elapsed[1]) * SECONDS_PER_UNIT[elapsed[2]]
    return Run(search_s, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, int(found[1]))


def main(title: str, command: list[str]) -> None:
    recording = command[2]
    size = os.path.getsize(recording)
    info = json.loads(subprocess.check_output([command[0], "info", recording, "--json", "--sample-rate", "2.5MHz"]))
    samples = info["samples"] * info["channels"] * info["polarizations"]
    spectra = samples / FFT_SIZE
    run(command)
    median = sorted(run(command) for _ in range(RUNS))[RUNS // 2]
    print(
        f"  {title:<32}{size / 1e9:8.1f}{size / 1e9 / median.search_s:13.2f}{samples / 1e9 / median.search_s:12.2f}"
        f"{median.search_s / spectra * 1e6:13.2f}"
        f"{median.wall_s:9.2f}{median.cpu_s:9.2f}{median.peak_bytes / 1e6:9.0f}{median.candidates:12}",
        flush=True,
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
