"""Recordings with dispersed pulses, made with numpy alone, and a way to search them."""

import csv
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DISPERSION_S_MHZ2 = 4148.808
RATE_HZ = 2.5e6
CENTER_MHZ = 1420.0


@dataclass
class Found:
    kind: str
    time_s: float
    dm: float
    width_s: float
    period_s: float
    sigma: float
    snr: float
    flags: str


def search(ozma: Path, recording: Path, *options: str) -> list[Found]:
    out = recording.with_suffix(".out")
    subprocess.run([ozma, "search", recording, "--search", "pulse", "-o", out, "--overwrite", "-q", *options], check=True)
    with open(out / "candidates.csv", newline="") as file:
        numbers = ("time_s", "dm", "width_s", "period_s", "sigma", "snr")
        return [Found(row["kind"], *(float(row[name] or 0) for name in numbers), row["flags"]) for row in csv.DictReader(file)]


def complex_noise(random: np.random.Generator, count: int) -> np.ndarray:
    return (random.standard_normal(count) + 1j * random.standard_normal(count)) / np.sqrt(2)


def dispersion(count: int, dm: float, top_mhz: float, center_mhz: float = CENTER_MHZ, rate_hz: float = RATE_HZ) -> np.ndarray:
    """The spectrum of a dispersed impulse at time 0. Its phase is the integral of the delay, taken numerically."""
    mhz = center_mhz + np.fft.fftshift(np.fft.fftfreq(count, 1 / rate_hz)) / 1e6
    delays_s = DISPERSION_S_MHZ2 * dm * (mhz**-2 - top_mhz**-2)
    turns = np.concatenate([[0], np.cumsum(delays_s[1:] + delays_s[:-1]) / 2]) * rate_hz / count
    return np.fft.ifftshift(np.exp(-2j * np.pi * turns))


def burst(random: np.random.Generator, count: int, centre: float, width: int) -> np.ndarray:
    """The spectrum of `width` samples of noise whose energy is 1, centred anywhere between samples."""
    samples = np.zeros(count, complex)
    samples[:width] = complex_noise(random, width)
    shift = np.exp(-2j * np.pi * np.fft.fftfreq(count) * (centre - (width - 1) / 2))
    return np.fft.fft(samples / np.linalg.norm(samples)) * shift


def write_signs(path: Path, samples: np.ndarray) -> None:
    np.packbits(samples.astype(complex).view(float) > 0, bitorder="little").tofile(path)


def write_fil(path: Path, spectra: np.ndarray, first_mhz: float, step_mhz: float, spectrum_s: float) -> None:
    """`spectra` is [time][channel], in bytes or floats."""

    def word(text: str) -> bytes:
        return struct.pack("<i", len(text)) + text.encode()

    integers = dict(nchans=spectra.shape[1], nbits=8 * spectra.itemsize, nifs=1, data_type=1)
    reals = dict(fch1=first_mhz, foff=step_mhz, tsamp=spectrum_s, tstart=60000)
    fields = [word(name) + struct.pack("<i", value) for name, value in integers.items()]
    fields += [word(name) + struct.pack("<d", value) for name, value in reals.items()]
    path.write_bytes(b"".join([word("HEADER_START"), *fields, word("HEADER_END"), spectra.tobytes()]))
