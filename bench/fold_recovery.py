"""fold_recovery.py OZMA [PULSARS [SEED]]: the S/N that folding recovers, beside riptide's on the same series.

Each pulsar has a random period, duty cycle and number of turns. The status is 1 if one is lost that riptide finds.
"""

import csv
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import riptide
from numpy.typing import NDArray

SAMPLE_S = 64e-6
MOST_SAMPLES = 2**21
INJECTED_SNR = 25
CLEAR_SNR = 15  # well above either program's threshold


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pulsar(rng: np.random.Generator, period: float, width: float, samples: int) -> NDArray[np.float32]:
    """Gaussian pulses in noise of variance 1. The period and the width at half height are in samples."""
    late = (np.arange(samples) + rng.uniform(0, period)) % period - period / 2
    shape = np.exp2(-4 * (late / width) ** 2)
    shape *= INJECTED_SNR / np.linalg.norm(shape - shape.mean())
    return np.asarray(shape + rng.standard_normal(samples), dtype=np.float32)


def write_filterbank(path: Path, series: NDArray[np.float32]) -> None:
    def word(text: str) -> bytes:
        return struct.pack("<i", len(text)) + text.encode()

    integers = b"".join(word(key) + struct.pack("<i", value) for key, value in {"nchans": 1, "nbits": 32}.items())
    reals = {"fch1": 1400.0, "foff": -0.001, "tsamp": SAMPLE_S}
    header = integers + b"".join(word(key) + struct.pack("<d", value) for key, value in reals.items())
    path.write_bytes(word("HEADER_START") + header + word("HEADER_END") + (100 + series).tobytes())


def ozma_snr(
    ozma: str, series: NDArray[np.float32], periods: tuple[float, float], period: float, slack: float
) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_filterbank(folder / "series.fil", series)
        options = f"--search pulse --min-period {periods[0] * SAMPLE_S} --max-period {periods[1] * SAMPLE_S}"
        command = [ozma, "search", "series.fil", *options.split(), "--device", "cpu", "--pictures", "0", "-o", "out"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with open(folder / "out/candidates.csv") as file:
            rows = [row for row in csv.DictReader(file) if row["kind"] == "periodic"]
    return max(
        (float(row["snr"]) for row in rows if abs(float(row["period_s"]) / SAMPLE_S - period) < slack), default=0
    )


def riptide_snr(series: NDArray[np.float32], period: float, slack: float) -> float:
    """At up to 256 bins, which is Ozma's default, and with the noise known."""
    bins = min(int(period - slack), 240)
    low, high = max(period - 3 * slack, bins), period + 3 * slack
    known = riptide.TimeSeries.from_numpy_array(series - series.mean(), 1.0)
    limits = {"period_min": low, "period_max": high, "bins_min": bins, "bins_max": bins + 1 + bins // 12}
    _, found = riptide.ffa_search(known, deredden=False, already_normalised=True, ducy_max=0.3, **limits)
    return float(found.snrs.max())


def main(ozma: str, count: int, seed: int) -> int:
    rng = np.random.default_rng(seed)
    ratios = []
    lost = 0
    for _ in range(count):
        period = log_uniform(rng, 4.2, 100_000)
        samples = int(log_uniform(rng, max(5 * period, 4096), MOST_SAMPLES))
        width = max(period * log_uniform(rng, 0.01, 0.2), 1.0)
        series = pulsar(rng, period, width, samples)
        slack = width * period / samples  # moves the last pulse by its width
        periods = period / rng.uniform(1.001, 1.3) - slack, period * rng.uniform(1.001, 1.3) + slack
        ours, theirs = ozma_snr(ozma, series, periods, period, slack), riptide_snr(series, period, slack)
        print(f"period {period:10.3f}, width {width:8.1f}, {samples:8} samples: S/N {ours:5.1f}, riptide {theirs:5.1f}")
        lost += ours == 0 and theirs > CLEAR_SNR
        ratios.append(ours / theirs)
    print(f"{lost} of {count} lost; S/N over riptide's: least {min(ratios):.2f}, median {np.median(ratios):.2f}")
    return int(lost > 0)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    numbers = [int(word) for word in sys.argv[2:]]
    sys.exit(main(str(Path(sys.argv[1]).resolve()), *(numbers + [200, 1][len(numbers) :])))
