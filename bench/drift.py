"""Compares `ozma search --search drift` with turboSETI: the chirps that each recovers, and its time on one core.

    pip install -r bench/requirements.txt
    python bench/drift.py OZMA [--plot FILE] [--work DIR] [--retime]

The inputs and turboSETI's results take some minutes to make, and are kept in the work folder. Ozma always runs anew.
"""

import argparse
import json
import logging
import os
import resource
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

import drift_inputs as inputs
import drift_searches as searches
from drift_inputs import Track

RECOVERY_MAX_DRIFT = 4.3  # turboSETI's trials stop short of the limit that it is given; with this one they pass 4
TIMED_MAX_DRIFT = 4
TIMED_RUNS = 3


def matches(hit: Track, chirp: Track) -> bool:
    """Anywhere within the smear will do, since a sum along a track one bin wide cannot tell more."""
    smear_hz = abs(chirp.drift_hz_per_s) * inputs.ROW_S
    middle_s = inputs.LENGTH_S / 2
    return (
        abs(hit.frequency_at(middle_s) - chirp.frequency_at(middle_s)) <= 6 + smear_hz
        and abs(hit.drift_hz_per_s - chirp.drift_hz_per_s) <= 0.05 + smear_hz / inputs.LENGTH_S
    )


def recovered(hits: list[Track], chirps: list[Track]) -> Counter[float]:
    return Counter(abs(chirp.drift_hz_per_s) for chirp in chirps if any(matches(hit, chirp) for hit in hits))


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n", flush=True)


def plot(path: Path, curves: dict[str, Counter[float]], injected: int) -> None:
    figure = Figure(figsize=(6.4, 3.4), dpi=150, layout="constrained")
    axes = figure.subplots()
    drifts = inputs.DRIFTS_HZ_PER_S
    # Okabe and Ito's colours, and hollow markers of falling size, so that curves which coincide all show.
    styles = [("#D55E00", "s:", 10), ("#0072B2", "o--", 7), ("#009E73", "^-", 4)]
    for (name, found), (colour, line, size) in zip(curves.items(), styles):
        percents = [100 * found[drift] / injected for drift in drifts]
        axes.plot(drifts, percents, line, color=colour, markersize=size, fillstyle="none", label=name)
    axes.set_xscale("symlog", linthresh=drifts[1], linscale=0.3)
    axes.set_xticks(drifts, [f"{drift:g}" for drift in drifts])
    axes.minorticks_off()
    axes.set(xlabel="Drift rate, either sign (Hz/s)", ylabel="Chirps recovered (%)", xlim=(-0.02, 5), ylim=(-5, 105))
    axes.set_title(f"{injected} chirps a point, each of ideal S/N {inputs.IDEAL_SNR}", fontsize="medium")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=len(curves), frameon=False)
    figure.savefig(path)


def compare_recovery(ozma: Path, work: Path, resolution: str, plot_path: Path | None) -> None:
    chirps = inputs.recorded_chirps()
    voltages, spectra = work / "chirps.raw", work / "chirps.h5"
    if not voltages.exists():
        inputs.write_voltages(voltages, chirps)
    if not spectra.exists():
        product = ["-f", str(inputs.FFT_SIZE), "-t", str(inputs.FFTS_PER_ROW), "--device", "cpu", "--threads", "1"]
        subprocess.check_call([ozma, "spectra", voltages, "-o", spectra, *product, "--quiet"])
    finished = work / "chirps.searched"
    if not finished.exists():
        searches.run_turbo_here(spectra, RECOVERY_MAX_DRIFT)
        finished.touch()
    searches.run_ozma(ozma, spectra, RECOVERY_MAX_DRIFT)
    searches.run_ozma(ozma, voltages, RECOVERY_MAX_DRIFT, "--resolution", resolution)

    hits = {
        f"turboSETI (SNR {searches.TURBO_SNR}), spectra": searches.turbo_hits(spectra),
        "Ozma, spectra": searches.ozma_hits(spectra),
        "Ozma, voltages": searches.ozma_hits(voltages),
    }
    curves = {name: recovered(hits[name], chirps) for name in hits}
    unmatched = {name: sum(not any(matches(hit, chirp) for chirp in chirps) for hit in hits[name]) for name in hits}
    drifts = inputs.DRIFTS_HZ_PER_S
    injected = len(chirps) // len(drifts)
    print_table(
        [f"Recovered of {injected}, at Hz/s", *(f"{drift:g}" for drift in drifts), "Unmatched hits"],
        [[name, *(str(curves[name][drift]) for drift in drifts), str(unmatched[name])] for name in hits],
    )
    if plot_path:
        plot(plot_path, curves, injected)


def cpu_clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(run: Callable[[], None]) -> tuple[float, float]:
    """The wall and CPU seconds of the best run, which leaves out those that fill caches or in which numba compiles."""
    times = []
    for _ in range(TIMED_RUNS):
        wall_s, cpu_s = time.perf_counter(), cpu_clock()
        run()
        times.append((time.perf_counter() - wall_s, cpu_clock() - cpu_s))
    return min(times)


def compare_time(ozma: Path, work: Path, channels: int, retime: bool) -> None:
    spectra, kept = work / f"wide{channels}.h5", work / f"wide{channels}.json"
    if not spectra.exists():
        inputs.write_wide_spectra(spectra, channels)
    if retime or not kept.exists():
        ways = {"whole command": searches.run_turbo_command, "search alone": searches.run_turbo_here}
        kept.write_text(json.dumps({way: timed(partial(run, spectra, TIMED_MAX_DRIFT)) for way, run in ways.items()}))
    ozma_times = timed(partial(searches.run_ozma, ozma, spectra, TIMED_MAX_DRIFT))

    chirps = inputs.wide_chirps(channels)

    def row(name: str, hits: list[Track], wall_s: float, cpu_s: float) -> list[str]:
        found = f"{recovered(hits, chirps).total()} of {len(chirps)}"
        return [name, found, f"{wall_s:.2f}", f"{cpu_s:.2f}", f"{cpu_s / ozma_times[1]:.1f}"]

    turbo_times = json.loads(kept.read_text())
    print_table(
        [f"{channels} × 2^20 channels, ±{TIMED_MAX_DRIFT} Hz/s", "Recovered", "Wall s", "CPU s", "CPU over Ozma's"],
        [row("Ozma, whole command", searches.ozma_hits(spectra), *ozma_times)]
        + [row(f"turboSETI, {way}", searches.turbo_hits(spectra), *times) for way, times in turbo_times.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("ozma", type=Path)
    parser.add_argument("--plot", type=Path, help="draw the recovery into this .svg or .png file")
    parser.add_argument("--work", type=Path, default=Path("build/bench-drift"), help="default: %(default)s")
    parser.add_argument("--resolution", default="2.8", help="Ozma's bins for voltages, in Hz (default: %(default)s)")
    parser.add_argument("--channels", type=int, default=1, help="time so many coarse channels (default: 1)")
    parser.add_argument("--retime", action="store_true", help="time turboSETI again")
    settings = parser.parse_args()

    logging.disable(logging.WARNING)  # blimpy's chatter and deprecations
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    settings.work.mkdir(parents=True, exist_ok=True)
    compare_recovery(settings.ozma.resolve(), settings.work, settings.resolution, settings.plot)
    compare_time(settings.ozma.resolve(), settings.work, settings.channels, settings.retime)


if __name__ == "__main__":
    main()
