"""Times `ozma multibeam` on work units, and compares each result with the published one.

    python3 bench/multibeam.py [--runs N] OZMA UNIT.wu... [-- OPTION...]

NAME.result.sah must lie beside NAME.wu. The first row is the first unit again, with empty caches.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

STAGES = ["spectra", "autocorr", "Gaussians", "triplets", "pulses"]


@dataclass(order=True)
class Run:
    wall_s: float
    pairs: int
    stages_s: list[float]
    host_bytes: int
    gpu_bytes: int


def gpu_bytes() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    used = subprocess.check_output(["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"], text=True)
    return sum(int(mebibytes) for mebibytes in used.split()) << 20


def run(command: list[str], environment: dict[str, str], watch_gpu: bool = False) -> Run:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **environment})
        most_gpu_bytes = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_gpu else 0))[0]:
            most_gpu_bytes = max(most_gpu_bytes, gpu_bytes())
            time.sleep(0.05)
        wall_s = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    pairs = re.search(r"(\d+) pairs", output)
    stages = re.search(r"Time by stage:(.*)", output)
    if ended[1] != 0 or not pairs or not stages or "warning" in output:
        sys.exit(output)
    stages_s = [float(seconds) for seconds in re.findall(r"([\d.]+) s", stages[1])]
    return Run(wall_s, int(pairs[1]), stages_s, ended[2].ru_maxrss * 1024, most_gpu_bytes)


def print_row(name: str, timed: Run, most_gpu_bytes: int, verdict: str) -> None:
    stages = "".join(f"{seconds:10.2f}" for seconds in timed.stages_s)
    memory = f"{timed.host_bytes / 1e6:9.0f}{most_gpu_bytes / 1e6:8.0f}"
    print(f"{name:<20}{timed.pairs:8}{timed.wall_s:9.2f}{stages}{memory}  {verdict}", flush=True)


def main(arguments: list[str]) -> None:
    own = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="report the median of so many")
    parser.add_argument("ozma")
    parser.add_argument("units", type=Path, nargs="+")
    settings = parser.parse_args(arguments[:own])

    print(f"{'unit':<20}{'pairs':>8}{'wall s':>9}{''.join(f'{stage:>10}' for stage in STAGES)}  host MB  GPU MB")
    with tempfile.TemporaryDirectory() as work:
        caches = {"OZMA_CACHE_DIR": f"{work}/ozma", "CUDA_CACHE_PATH": f"{work}/nvidia"}
        for unit in settings.units:
            command = [settings.ozma, "multibeam", str(unit), "-o", f"{work}/out", "--overwrite", *arguments[own + 1 :]]
            if unit is settings.units[0]:
                print_row("with empty caches", run(command, caches), 0, "")
            # Watching the GPU slows a run, so that one is not timed.
            watched = run(command, caches, watch_gpu=True).gpu_bytes if shutil.which("nvidia-smi") else 0
            median = sorted(run(command, caches) for _ in range(settings.runs))[settings.runs // 2]
            published = str(unit.with_suffix(".result.sah"))
            verdict = subprocess.check_output([settings.ozma, "compare", f"{work}/out", published], text=True)
            print_row(unit.stem, median, watched, verdict.strip())


if __name__ == "__main__":
    main(sys.argv[1:])
