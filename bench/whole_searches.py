"""Times whole searches of full-size recordings with interference, from start to exit, and counts what they find.

python3 bench/whole_searches.py build/ozma
python3 bench/whole_searches.py build/ozma --only crowded --options='--device cpu'

The files go to $OZMA_BENCH_DIR (default /dev/shm), and take up to 9 GB. The status is 1 if a search warns.
"""

import argparse
import csv
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import scaling
from field_inputs import BIN_HZ, FINE_BINS, CrowdedChannel, FineSpectra, Signal, SurveyBeam
from time_search import run

DRIFT = "--search drift --max-drift 4"

# A title, the recording, the search's options and the signals that it should find.
Job = tuple[str, Path, str, list[Signal]]


def copy_as_hdf5(spectra: FineSpectra, source: Path, target: Path, is_compressed: bool) -> None:
    shape = (spectra.rows, 1, spectra.channels * FINE_BINS)
    rows = np.memmap(source, np.float32, "r", source.stat().st_size - 4 * shape[0] * shape[2], shape)
    storage = dict(chunks=(1, 1, FINE_BINS), **hdf5plugin.Bitshuffle()) if is_compressed else {}
    with h5py.File(target, "w") as file:
        data = file.create_dataset("data", data=rows, **storage)
        data.attrs.update(fch1=spectra.top_mhz, foff=-BIN_HZ / 1e6, tsamp=spectra.ffts / BIN_HZ, tstart=60000.0)


def fine(folder: Path) -> Iterator[Job]:
    spectra = FineSpectra()
    signals = spectra.write(folder / "fine.fil")
    yield "Fine spectra, .fil", folder / "fine.fil", DRIFT, signals
    for title, is_compressed in ("Fine spectra, plain .h5", False), ("Fine spectra, bitshuffled", True):
        with ProcessPoolExecutor(1) as pool:  # or the searches would inherit its peak of memory
            pool.submit(copy_as_hdf5, spectra, folder / "fine.fil", folder / "fine.h5", is_compressed).result()
        yield title, folder / "fine.h5", DRIFT, signals


def beam(folder: Path) -> Iterator[Job]:
    yield "Survey beam", folder / "beam.fil", "--search pulse --dm-max 1000", SurveyBeam().write(folder / "beam.fil")


def pulsars(folder: Path) -> Iterator[Job]:
    path = folder / "pulsars.fil"
    slow, fast, binary = SurveyBeam(pulsars=((0.7145, 120, 0), (2.947e-3, 34.5, 0), (5.757e-3, 71, -95))).write(path)
    yield "Pulsars to DM 300", path, "--search pulsar --dm-max 300 --max-accel 150", [slow, fast, binary]
    yield "Pulsars, DM 32 to 37", path, "--search pulsar --dm-min 32 --dm-max 37 --max-accel 150", [fast]
    yield "Folding", path, "--search pulse --min-period 0.1 --max-period 2 --dm-max 400", [slow]


def crowded(folder: Path) -> Iterator[Job]:
    yield "Crowded channel", folder / "crowded.raw", DRIFT, CrowdedChannel().write(folder / "crowded.raw")


def rippled(folder: Path) -> Iterator[Job]:
    yield "Rippled channel", replace(scaling.guppi(1, 1600), rippled=True).write(folder), DRIFT, []


def matches(row: dict[str, str], signal: Signal) -> bool:
    return all(row[name] and abs(float(row[name]) - value) <= slack for name, (value, slack) in signal.items())


def measure(job: Job, arguments: argparse.Namespace) -> str:
    title, recording, options, signals = job
    out = recording.with_suffix(".out")
    command = [arguments.ozma, "search", str(recording), "-o", str(out), "--overwrite"]
    command += f"{options} {arguments.options}".split()
    run(command)  # compiles the kernels
    median = sorted((run(command) for _ in range(arguments.runs)), key=lambda one: one.wall_s)[arguments.runs // 2]
    with open(out / "candidates.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    found = sum(any(matches(row, signal) for row in rows) for signal in signals)
    others = [row for row in rows if not any(matches(row, signal) for signal in signals)]
    unflagged = sum({"rfi", "zero_drift"}.isdisjoint(row["flags"].split()) for row in others)
    costs = f"{median.wall_s:.2f} | {median.cpu_s:.1f} | {median.peak_bytes / 1e6:.0f}"
    return f"| {title} | {costs} | {found} of {len(signals)} | {len(others)} | {unflagged} |"


def main() -> None:
    makers = {maker.__name__: maker for maker in (fine, beam, pulsars, crowded, rippled)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ozma", help="the program")
    parser.add_argument("--only", nargs="+", choices=makers, default=list(makers))
    parser.add_argument("--runs", type=int, default=5, help="takes the median of so many")
    parser.add_argument("--options", default="", help="for every search")
    arguments = parser.parse_args()

    print("| Recording | Wall, s | CPU, s | Peak, MB | Signals | Other rows | Of those, unflagged |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=os.environ.get("OZMA_BENCH_DIR", "/dev/shm")) as folder:
            for job in makers[name](Path(folder)):
                print(measure(job, arguments), flush=True)


if __name__ == "__main__":
    main()
