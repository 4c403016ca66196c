"""Compiles Ozma's kernels for AMD's and Intel's GPUs, and prints their registers, spills and occupancy.

scripts/kernel-figures                       every job, on every GPU
scripts/kernel-figures --gpus gfx906 fft     jobs whose names start so
scripts/kernel-figures -- search FILE ...    the kernels of any other command

Each job runs on an imitation of the GPU, so it plans as it would there. What it launched is then given to that GPU's
compiler. The figures are the compiler's, not timings. The status is 1 if a kernel spills.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Gpu:
    name: str  # as tests/support/imitated_gpu.cpp knows it
    wave_items: int = 0  # 0 for Intel, whose compiler chooses for each kernel
    local_bytes: int = 0  # that four SIMDs share


GPUS = [
    Gpu("gfx906", 64, 65536),
    Gpu("gfx90a", 64, 65536),
    Gpu("gfx1030", 32, 131072),
    Gpu("gfx1100", 32, 131072),
    Gpu("arc"),
]


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    runs: bool = True  # a search must pass its checks to reach its later kernels


JOBS = [
    *(
        Job(f"fft {size}", f"kernels --fft-size {size} -o out --overwrite", runs=False)
        for size in ["1K", "4K", "8K", "16K", "32K", "64K", "128K", "256K", "512K", "1M"]
    ),
    Job("real", "verify --only real --max-size 1M", runs=False),
    *(Job(search, f"verify --only {search}") for search in ["peaks", "drift", "pulse", "pulsar", "multibeam"]),
]


@dataclass(frozen=True)
class Launch:
    source: str
    kernel: str
    group_items: int  # 1 if the driver chooses
    given_local_bytes: int


@dataclass(frozen=True)
class Figures:
    registers: int
    spilled_bytes: int  # for AMD, of a work-item; for Intel, of a thread
    local_bytes: int
    waves: float = 0  # a SIMD, for AMD
    lanes: int = 0  # work-items a thread, for Intel
    private_bytes: int = 0  # of variables that Intel's compiler keeps in memory, however many registers are free

    def __str__(self) -> str:
        text = f"{self.registers}/{self.waves:g}" if self.lanes == 0 else f"{self.registers}x{self.lanes}"
        text += f"+{self.private_bytes}" if self.private_bytes else ""
        return text + (f" SPILLS {self.spilled_bytes}" if self.spilled_bytes else "")


def launches_of(job: Job, gpu: Gpu, ozma: Path, tools: Path, folder: Path) -> list[Launch]:
    """Each kernel that the job launches, once, with the most local memory that it is given."""
    with tempfile.TemporaryDirectory() as log:
        imitation = dict(
            LD_PRELOAD=str(tools / "imitated-gpu.so"),
            OZMA_IMITATE=f"{gpu.name},runs={int(job.runs)}",
            OZMA_IMITATION_LOG=log,
            OZMA_CACHE_DIR="",
        )
        command = [str(ozma), *job.command.split(), "--device", "opencl"]
        done = subprocess.run(command, cwd=folder, env=os.environ | imitation, capture_output=True, text=True)
        if job.runs and (done.returncode != 0 or "starts again on FFTW" in done.stderr):
            sys.exit(f"'{job.name}' fails on the imitated {gpu.name}:\n{done.stdout}{done.stderr}")
        found: dict[tuple[int, str], tuple[int, int]] = {}
        for line in Path(log, "log").read_text().splitlines():
            if line.startswith("launch"):
                _, program, kernel, items, _, given = line.split()
                key = (int(program), kernel)
                found[key] = max(found.get(key, (0, 0)), (int(given), int(items)))
        return [
            Launch(Path(log, f"{program}.cl").read_text(), kernel, items, given)
            for (program, kernel), (given, items) in found.items()
        ]


def compiled(source: str, gpu: Gpu, tools: Path, more_options: str = "") -> str:
    """AMD's assembly, or Intel's binary with its notes. Results are kept for the next run."""
    kept = tools / "compiled" / hashlib.sha256((gpu.name + more_options + source).encode()).hexdigest()
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        options = source.partition("\n")[0].removeprefix("// ") + more_options
        if gpu.name == "arc":
            command = ["ocloc", "compile", "-file", "k.cl", "-device", "acm-g10", "-options", options]
            command += ["--format", "zebin", "-output", "out", "-output_no_suffix"]
        else:
            command = ["clang-19", "k.cl", *options.split(), "-O3", "-S", "-o", "out"]
            command += ["--target=amdgcn-amd-amdhsa", f"-mcpu={gpu.name}", f"--rocm-device-lib-path={tools}/bitcode"]
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            Path(folder, "k.cl").write_text(source)
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode != 0:
                sys.exit(f"a program does not compile for {gpu.name}:\n{done.stdout}{done.stderr}")
            Path(folder, "out").rename(kept)
    return kept.read_text("latin-1")


def number(pattern: str, text: str) -> int:
    found = re.search(pattern + r":\s+(\d+)", text)
    return int(found[1]) if found else 0


def intel_figures(launch: Launch, gpu: Gpu, tools: Path) -> Figures:
    text = compiled(launch.source, gpu, tools)
    if "spill_fill_space" in text:  # then fft::Device compiles it again, as here
        text = compiled(launch.source, gpu, tools, " -cl-intel-256-GRF-per-thread")
    notes = re.split(r"\n  - name: +", text[text.index("kernels:\n") :])
    note = next(note for note in notes if note.startswith(launch.kernel + "\n"))
    return Figures(
        number("grf_count", note),
        number(r"spill_fill_space\s+size", note),
        number("slm_size", note) + launch.given_local_bytes,
        lanes=number("simd_size", note),
        private_bytes=number(r"private_space\s+size", note),
    )


def figures_of(launch: Launch, gpu: Gpu, tools: Path) -> Figures:
    if gpu.name == "arc":
        return intel_figures(launch, gpu, tools)
    text = compiled(launch.source, gpu, tools)
    note = text[text.index(f".amdhsa_kernel {launch.kernel}\n") :]
    local = number("LDSByteSize", note) + launch.given_local_bytes
    # The compiler knows neither the local memory that a launch gives nor, for most kernels, the size of a group.
    group_waves = -(-launch.group_items // gpu.wave_items)
    waves = min(number("Occupancy", note), gpu.local_bytes // max(local, 1) * group_waves / 4)
    registers = number("TotalNumVgprs", note[: note.index("Occupancy")]) or number("; NumVgprs", note)
    return Figures(registers, number("ScratchSize", note), local, waves)


def rows_of(job: Job, gpus: list[Gpu], ozma: Path, tools: Path, folder: Path) -> Iterator[list[str]]:
    """A kernel that the job compiles several times has a row for each, in the order of their first launches."""
    rows: dict[tuple[str, int], dict[Gpu, tuple[Launch, Figures]]] = {}
    for gpu in gpus:
        launches = launches_of(job, gpu, ozma, tools, folder)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            sources = {launch.source for launch in launches}
            for task in [pool.submit(compiled, source, gpu, tools) for source in sources]:
                task.result()
        for index, launch in enumerate(launches):
            earlier = sum(other.kernel == launch.kernel for other in launches[:index])
            rows.setdefault((launch.kernel, earlier), {})[gpu] = (launch, figures_of(launch, gpu, tools))
    for (kernel, earlier), row in rows.items():
        launch, figures = next(iter(row.values()))
        name = kernel + (f" {earlier + 1}" if (kernel, 1) in rows else "")
        cells = [str(row[gpu][1]) if gpu in row else "-" for gpu in gpus]
        yield [job.name, name, str(launch.group_items), str(figures.local_bytes), *cells]


def main() -> None:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", help="any of: " + ", ".join(job.name for job in JOBS))
    parser.add_argument("--gpus", default=",".join(gpu.name for gpu in GPUS))
    parser.add_argument("--ozma", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args(words[:split])
    ozma, tools = arguments.ozma.resolve(), arguments.tools.resolve()
    gpus = [gpu for gpu in GPUS if gpu.name in arguments.gpus.split(",")]
    command = " ".join(words[split + 1 :])
    jobs = [job for job in JOBS if job.name.startswith(tuple(arguments.jobs or [""]))]
    if not gpus or not jobs:
        parser.error("there is no such GPU or job")

    def show(cells: list[str]) -> None:
        widths = [10, 24, 6, 7] + [11] * len(gpus)
        print("".join(f"{cell} ".ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip(), flush=True)

    print("AMD: vector registers/waves a SIMD. Intel: registers x work-items a thread + bytes of private memory.")
    show(["job", "kernel", "items", "local", *(gpu.name for gpu in gpus)])
    spills = 0
    with tempfile.TemporaryDirectory() as folder:
        for job in [Job("command", command)] if command else jobs:
            for row in rows_of(job, gpus, ozma, tools, Path.cwd() if command else Path(folder)):
                show(row)
                spills += any("SPILLS" in cell for cell in row)
    if spills:
        sys.exit(f"{spills} of these kernels spill")


if __name__ == "__main__":
    main()
