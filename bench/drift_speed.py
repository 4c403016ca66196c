"""Times the drift search on Breakthrough Listen's coarse channels, and checks that it finds weak chirps in them.

    python3 bench/drift_speed.py OZMA FILE [CHANNELS] [-- OPTION...]

FILE is made if it is not there: GUPPI RAW, 300 s, two polarizations of 8 bits, 3.5 GB a channel. Needs NumPy.
"""

import csv
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from time_search import RUNS, run
from wrap import GUPPI_CHANNEL_BYTES, GUPPI_CHANNEL_HZ, guppi_header

BLOCK_SAMPLES = GUPPI_CHANNEL_BYTES // 4
BLOCKS = 1676
DURATION_S = BLOCKS * BLOCK_SAMPLES / GUPPI_CHANNEL_HZ
FFT_SIZE = 1 << 20
IDEAL_SNR = 16
CHIRPS = [(-900_000.3, 3.93), (-200_001.1, -2.1), (300_000.9, 0.37), (1_100_002.0, -3.5)]  # Hz from the centre, Hz/s


def write_block(path: str, channels: int, index: int) -> None:
    """All channels hold the same samples."""
    time_s = (index * BLOCK_SAMPLES + np.arange(BLOCK_SAMPLES)) / GUPPI_CHANNEL_HZ
    powers = 2 * BLOCKS * BLOCK_SAMPLES / FFT_SIZE
    amplitude = (2 * IDEAL_SNR / powers**0.5 / FFT_SIZE) ** 0.5
    parts = np.random.default_rng(index).standard_normal((BLOCK_SAMPLES, 2, 2), dtype=np.float32)
    for start_hz, drift in CHIRPS:
        turns = (start_hz + drift / 2 * time_s) * time_s
        angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        parts += amplitude * np.stack([np.cos(angle), np.sin(angle)], axis=1)[:, None, :]
    block = guppi_header(index, channels) + np.rint(16 * parts).astype(np.int8).tobytes() * channels
    with open(path, "r+b") as file:
        file.seek(index * len(block))
        file.write(block)


def main(ozma: str, path: str, channels: int, options: list[str]) -> None:
    if not os.path.exists(path):
        open(path, "wb").close()
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(write_block, path, channels), range(BLOCKS), chunksize=8))
    with tempfile.TemporaryDirectory() as folder:
        command = [ozma, "search", path, "--search", "drift", "--resolution", "2.8", "-o", folder, "--overwrite", *options]
        first = run(command)
        median = first if first.wall_s > 10 else sorted((run(command) for _ in range(RUNS)), key=lambda r: r.wall_s)[RUNS // 2]
        with open(f"{folder}/candidates.csv") as table:
            hits = [(float(row["frequency_hz"]) - 1500e6, float(row["drift_hz_per_s"])) for row in csv.DictReader(table)]
    centres = [(channel - (channels - 1) / 2) * GUPPI_CHANNEL_HZ for channel in range(channels)]
    found = sum(
        any(abs(hz - centre - start_hz) < 3 and abs(rate - drift) < 0.02 for hz, rate in hits)
        for centre in centres
        for start_hz, drift in CHIRPS
    )
    covered_s = channels * DURATION_S
    print(
        f"{found} of {channels * len(CHIRPS)} chirps in {median.candidates} candidates; "
        f"wall {median.wall_s:.2f} s ({covered_s / median.wall_s:.0f}x real time), "
        f"search {median.search_s:.2f} s ({covered_s / median.search_s:.0f}x), first run {first.wall_s:.1f} s, "
        f"peak {median.peak_bytes / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    if split < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if split > 3 else 1, sys.argv[split + 1 :])
