"""Runs the two programs that drift.py compares, and reads what they found."""

import contextlib
import csv
import subprocess
import sys
from pathlib import Path

from turbo_seti.find_doppler.find_doppler import FindDoppler

from drift_inputs import ROW_S, Track

TURBO_SNR = 10


def run_ozma(ozma: Path, recording: Path, max_drift: float, *options: str) -> None:
    search = ["--search", "drift", "--max-drift", str(max_drift), "--device", "cpu", "--threads", "1", *options]
    subprocess.check_call([ozma, "search", recording, "-o", f"{recording}.out", *search, "--overwrite", "--quiet"])


def ozma_hits(recording: Path) -> list[Track]:
    with open(f"{recording}.out/candidates.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "drift"]
    return [Track(float(row["frequency_hz"]), float(row["drift_hz_per_s"]), float(row["time_s"])) for row in rows]


def run_turbo_command(spectra: Path, max_drift: float) -> None:
    search = ["--max_drift", str(max_drift), "--min_drift", "0", "--snr", str(TURBO_SNR), "--loglevel", "warning"]
    program = Path(sys.executable).with_name("turboSETI")
    subprocess.check_call([program, spectra, "--out_dir", spectra.parent, *search], stdout=subprocess.DEVNULL)


def run_turbo_here(spectra: Path, max_drift: float) -> None:
    with contextlib.redirect_stdout(None):
        FindDoppler(str(spectra), max_drift, min_drift=0, snr=TURBO_SNR, out_dir=str(spectra.parent)).search()


def turbo_hits(spectra: Path) -> list[Track]:
    rows = [line.split() for line in spectra.with_suffix(".dat").read_text().splitlines() if not line.startswith("#")]
    return [Track(float(row[3]) * 1e6, float(row[1]), time_s=ROW_S / 2) for row in rows]
