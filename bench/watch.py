"""Measures `ozma watch`: how soon it lists a signal, its share of a core, and a day of samples played fast.

python3 bench/watch.py build/ozma
python3 bench/watch.py build/ozma --only latency --options='--device cpu'

The files go to $OZMA_BENCH_DIR (default /dev/shm), and take up to 1.5 GB.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pulse_inputs import DISPERSION_S_MHZ2, write_fil

DONGLE_HZ = 2_400_000
DONGLE = f"--format cu8 --sample-rate {DONGLE_HZ} --center-frequency 1420MHz"


class Watch:
    """Runs one on a pipe, and notes when each candidate comes."""

    def __init__(self, ozma: str, options: str, folder: Path) -> None:
        self.out = folder / "watch"
        command = [ozma, "watch", "-", "-o", str(self.out), "--overwrite", "--json", "-q", *options.split()]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.rows: list[tuple[float, dict[str, Any]]] = []
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout or ():
            self.rows.append((time.monotonic(), json.loads(line)))

    def write(self, samples: bytes) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(samples)
        self.process.stdin.flush()

    def play(self, samples: bytes, bytes_a_second: int) -> float:
        """In real time, once the device has had time to open. Returns when it began."""
        time.sleep(2)
        start = time.monotonic()
        piece = bytes_a_second // 50
        for first in range(0, len(samples), piece):
            time.sleep(max(start + (first + piece) / bytes_a_second - time.monotonic(), 0))
            self.write(samples[first : first + piece])
        return start

    def resident_mb(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def finish(self) -> float:
        """Returns its CPU seconds."""
        assert self.process.stdin is not None
        self.process.stdin.close()
        _, status, usage = os.wait4(self.process.pid, 0)
        self.reader.join()
        if status != 0:
            raise SystemExit("ozma watch failed")
        return usage.ru_utime + usage.ru_stime


@dataclass
class Bench:
    ozma: str
    options: str
    folder: Path

    def simulate(self, options: str) -> bytes:
        path = self.folder / "samples.cu8"
        command = [self.ozma, "simulate", "-o", str(path), "--overwrite", *options.split()]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return path.read_bytes()

    def is_found_again(self, row: dict[str, Any], options: str) -> bool:
        out = self.folder / "again"
        command = [self.ozma, "search", row["samples"], "-o", str(out), "--overwrite", "-q", "--pictures", "0"]
        subprocess.run(command + f"{options} {self.options}".split(), check=True)
        with open(out / "candidates.csv", newline="") as table:
            return any(abs(float(found["mjd"]) - row["mjd"]) * 86400 < 0.05 for found in csv.DictReader(table))

    def delays(self, title: str, watch: Watch, start: float, signals: list[tuple[float, float]], search: str) -> str:
        """Each signal has the time of its row, and that of its last sample."""
        delays, again = [], 0
        for time_s, last_s in signals:
            for listed_at, row in [(at, row) for at, row in watch.rows if abs(row["time_s"] - time_s) < 0.1][:1]:
                delays.append(listed_at - start - last_s)
                again += row["samples"] is not None and self.is_found_again(row, search)
        return (
            f"{title}: {len(delays)} of {len(signals)} in {len(watch.rows)} rows, after {np.median(delays):.2f} s in"
            f" the median and {max(delays):.2f} s at most; {again} found again in their saved samples"
        )

    def latency(self) -> Iterator[str]:
        random = np.random.default_rng(1)
        starts = 2 + 3 * np.arange(40) + random.uniform(0, 2, 40)
        bursts = [f"--burst {random.uniform(-1e6, 1e6):.0f}:300:{start:.4f}:0.03" for start in starts]
        samples = self.simulate(f"--sample-rate {DONGLE_HZ} --duration 125 " + " ".join(bursts))
        watch = Watch(self.ozma, f"{DONGLE} {self.options}", self.folder)
        start = watch.play(samples, 2 * DONGLE_HZ)
        yield f"Peaks at 2.4 MS/s, with a burst every 3 s: {watch.finish() / 125:.1%} of a core"
        yield self.delays("Spikes", watch, start, [(first, first + 0.03) for first in starts], "")

        spectrum_s, mhz = 250e-6, 1600 - 400 / 256 * np.arange(256)
        spectra = np.rint(random.normal(128, 16, (round(64 / spectrum_s), mhz.size))).astype(np.uint8)
        pulses = []
        for top_s, dm in zip(starts[:20], random.uniform(50, 1000, 20), strict=True):
            times_s = top_s + DISPERSION_S_MHZ2 * dm * (mhz**-2 - mhz[0] ** -2)
            spectra[np.rint(times_s / spectrum_s).astype(int) + np.arange(16)[:, None], np.arange(mhz.size)] += 7
            pulses.append((top_s, times_s[-1] + 16 * spectrum_s))
        write_fil(self.folder / "pulses.fil", spectra, mhz[0], mhz[1] - mhz[0], spectrum_s)
        watch = Watch(self.ozma, f"--search pulse {self.options}", self.folder)
        start = watch.play((self.folder / "pulses.fil").read_bytes(), round(mhz.size / spectrum_s))
        watch.finish()
        yield self.delays("Pulses to DM 1000 from 1.2 to 1.6 GHz", watch, start, pulses, "--search pulse")

    def day(self) -> Iterator[str]:
        rate = "--sample-rate 32768"
        options = f"--format cu8 {rate} --fft-size 512 --false-alarms 4 --save-budget 5MB {self.options}"
        watch = Watch(self.ozma, options, self.folder)
        resident = []
        for hour in range(24):
            bursts = " ".join(f"--burst 5kHz:20000:{start}:0.03" for start in range(30, 3600, 60))
            watch.write(self.simulate(f"{rate} --duration 1h --seed {hour + 1} {bursts}"))
            resident.append(watch.resident_mb())
        watch.finish()
        bursts_found = sum(abs(row["frequency_hz"] - 5000) < 200 and row["sigma"] > 10 for _, row in watch.rows)
        saved = sum(path.stat().st_size for path in (watch.out / "samples").iterdir())
        yield f"A day: {resident[0]:.1f} MB of memory after an hour, {resident[11]:.1f} and {resident[23]:.1f} later"
        yield f"  {bursts_found} of 1440 bursts, and {len(watch.rows) - bursts_found} other rows of 96 allowed"
        yield f"  {saved / 1e6:.2f} MB saved of 5; the report has {(watch.out / 'report.html').stat().st_size} bytes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ozma", help="the program")
    parser.add_argument("--only", nargs="+", choices=["latency", "day"], default=["latency", "day"])
    parser.add_argument("--options", default="", help="for every watch")
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=os.environ.get("OZMA_BENCH_DIR", "/dev/shm")) as folder:
            for line in getattr(Bench(arguments.ozma, arguments.options, Path(folder)), name)():
                print(line, flush=True)


if __name__ == "__main__":
    main()
