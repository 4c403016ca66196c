"""Runs each search on some noise and on ten times as much, and prints how its time and its memory grow.

python3 bench/scaling.py build/ozma
python3 bench/scaling.py build/ozma --device opencl --size 2 --memory 2000

The files go to $OZMA_BENCH_DIR (default /dev/shm), one at a time: up to 340 MB for each unit of --size.
The status is 1 if a search took more memory than it was given, or if both its own time and its CPU time grew over 15
times. Other work on the machine disturbs the first of those, and the second leaves out a GPU's work. It is also 1 if
plain noise gave candidates, since the time to examine those would pass for the search's own.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist

import wrap
from time_search import Run, run

MIB = 1 << 20
GROWTH = 10
MOST_TIME_GROWTH = 15
MOST_FALSE_ALARMS = 1
# From random bytes to signed ones that are all but Gaussian.
GAUSSIAN = bytes(round(NormalDist(0, 24).inv_cdf((i + 0.5) / 256)) % 256 for i in range(256))
REPEATED = random.Random(1).randbytes(8 * MIB)
LOUD = bytes(80 + i % 40 for i in range(256))


@dataclass
class Input:
    suffix: str
    blocks: int
    block_bytes: int
    header: Callable[[int], bytes] = lambda index: b""
    options: str = ""
    loud: range = range(0)  # the bytes of each MiB that hold a signal
    rippled: bool = False  # made of pieces of the same noise, whose repeats put a fine ripple on the spectrum

    def is_plain_noise(self) -> bool:
        return not self.loud and not self.rippled

    def mebibyte(self, chance: random.Random) -> bytearray:
        if self.rippled:
            first = chance.randrange(len(REPEATED) - MIB)
            uniform = REPEATED[first : first + MIB]
        else:
            uniform = chance.randbytes(MIB)
        piece = bytearray(uniform.translate(GAUSSIAN))
        if self.loud:
            piece[self.loud.start :: self.loud.step] = chance.randbytes(len(self.loud)).translate(LOUD)
        return piece

    def write(self, folder: Path) -> Path:
        path = folder / f"noise.{self.suffix}"
        chance = random.Random(2)
        with open(path, "wb") as file:
            for index in range(self.blocks):
                file.write(self.header(index))
                for done in range(0, self.block_bytes, MIB):
                    file.write(self.mebibyte(chance)[: self.block_bytes - done])
        return path


def voltages(mib: int) -> Input:
    return Input("cs8", mib, MIB, options="--sample-rate 2.5MHz --center-frequency 1420MHz")


def guppi(channels: int, blocks: int) -> Input:
    return Input("raw", blocks, channels * wrap.GUPPI_CHANNEL_BYTES, lambda index: wrap.guppi_header(index, channels))


def filterbank(channels: int, spectra: int, step_mhz: float, spectrum_s: float) -> Input:
    return Input("fil", 1, channels * spectra, lambda index: wrap.fil_header(index, channels, step_mhz, spectrum_s))


def fine_spectra(channels: int, spectra: int) -> Input:
    """As Breakthrough Listen stores them."""
    return filterbank(channels, spectra, -2.794e-6, 18.25)


def fast_spectra(spectra: int) -> Input:
    return filterbank(256, spectra, -1, 256e-6)


def with_lines(spectra: Input) -> Input:
    """In every 256th channel."""
    return replace(spectra, loud=range(100, MIB, 256))


@dataclass
class Case:
    title: str
    options: str
    input: Callable[[int, int], Input]  # from the size, and 1 or GROWTH


PULSE = "--search pulse --dm-max 30 --min-width 6.4us"
SPECTRA_PULSE = "--search pulse --dm-max 300"
FOLD = PULSE + " --min-period 0.002 --max-period 0.02"
SPECTRA_FOLD = SPECTRA_PULSE + " --min-period 0.1 --max-period 0.12"
CASES = [
    Case("peaks, voltages, longer", "", lambda size, times: voltages(32 * size * times)),
    Case("peaks, spectra, longer", "", lambda size, times: filterbank(4096, 4096 * size * times, -0.1, 1e-3)),
    Case("peaks, spectra, more lines", "", lambda size, times: with_lines(fine_spectra(MIB // 4 * size * times, 16))),
    Case("drift, voltages, more channels", "--search drift", lambda size, times: guppi(times, 16 * size)),
    Case("drift, voltages, longer", "--search drift", lambda size, times: guppi(1, 16 * size * times)),
    Case(
        "drift, voltages, longer, with a ripple",
        "--search drift",
        lambda size, times: replace(guppi(1, 16 * size * times), rippled=True),
    ),
    Case("drift, spectra, more channels", "--search drift", lambda size, times: fine_spectra(MIB * size * times, 16)),
    Case("drift, spectra, longer", "--search drift", lambda size, times: fine_spectra(MIB // 4 * size, 16 * times)),
    Case(
        "drift, spectra, more lines",
        "--search drift",
        lambda size, times: with_lines(fine_spectra(MIB // 4 * size * times, 16)),
    ),
    Case("pulse, voltages, longer", PULSE, lambda size, times: voltages(4 * size * times)),
    Case("pulse, spectra, longer", SPECTRA_PULSE, lambda size, times: fast_spectra(32768 * size * times)),
    Case("folding, voltages, longer", FOLD, lambda size, times: voltages(4 * size * times)),
    Case("folding, spectra, longer", SPECTRA_FOLD, lambda size, times: fast_spectra(32768 * size * times)),
]


def measure(case: Case, times: int, arguments: argparse.Namespace) -> tuple[int, Run]:
    with tempfile.TemporaryDirectory(dir=os.environ.get("OZMA_BENCH_DIR", "/dev/shm")) as folder:
        noise = case.input(arguments.size, times)
        path = noise.write(Path(folder))
        machine = f"--device {arguments.device} --memory {arguments.memory}MB --overwrite"
        command = [arguments.ozma, "search", str(path), "-o", f"{folder}/out"]
        command += f"{noise.options} {case.options} {machine}".split()
        if times == 1 and arguments.device != "cpu":  # compiles the kernels
            run(command)
        return path.stat().st_size, run(command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ozma", help="the program")
    parser.add_argument("--size", type=int, default=1, help="makes every input so many times larger")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--memory", type=int, default=400, metavar="MB")
    parser.add_argument("--only", default="", metavar="TEXT", help="runs the cases whose titles hold this")
    arguments = parser.parse_args()

    print(f"| Search | Input, MB | Search, s | Start to exit, s | CPU, s | Peak of {arguments.memory} MB | Candidates |")
    print("|---|---|---|---|---|---|---|")
    faults: list[str] = []
    for case in (case for case in CASES if arguments.only in case.title):
        (small_bytes, small), (large_bytes, large) = (measure(case, times, arguments) for times in (1, GROWTH))
        seconds = ((small.search_s, large.search_s), (small.wall_s, large.wall_s), (small.cpu_s, large.cpu_s))
        cells = [
            case.title,
            f"{small_bytes / 1e6:.0f} → {large_bytes / 1e6:.0f}",
            *(f"{before:.2f} → {after:.2f} ({after / before:.1f}×)" for before, after in seconds),
            f"{small.peak_bytes / 1e6:.0f} → {large.peak_bytes / 1e6:.0f}",
            f"{small.candidates} → {large.candidates}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        if max(small.peak_bytes, large.peak_bytes) > arguments.memory * 1e6:
            faults.append(f"{case.title}: took more memory than it was given")
        if min(large.search_s / small.search_s, large.cpu_s / small.cpu_s) > MOST_TIME_GROWTH:
            faults.append(f"{case.title}: its time grew over {MOST_TIME_GROWTH} times")
        if case.input(arguments.size, 1).is_plain_noise() and small.candidates + large.candidates > MOST_FALSE_ALARMS:
            faults.append(f"{case.title}: noise gave candidates")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
