"""Full-size recordings with the interference of a real observation. Each class writes one, and returns its signals."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pulse_inputs import DISPERSION_S_MHZ2, write_fil
from wrap import GUPPI_CHANNEL_BYTES, GUPPI_CHANNEL_HZ, guppi_header

FINE_BINS = 1 << 20  # in a coarse channel
BIN_HZ = GUPPI_CHANNEL_HZ / FINE_BINS

# What a candidate's columns must hold: a value and its tolerance for each.
Signal = dict[str, tuple[float, float]]


def write_piece(path: Path, start: int, make: Callable[[int], bytes], index: int) -> None:
    piece = make(index)
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), piece, start + index * len(piece))


def append_pieces(path: Path, count: int, make: Callable[[int], bytes]) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_piece, path, path.stat().st_size, make), range(count), chunksize=4))


def coarse_bandpass() -> NDArray[np.float32]:
    """In power, from the lowest bin up. It falls to a quarter at the edges."""
    return (1 / (1 + 3 * np.linspace(-1, 1, FINE_BINS) ** 16)).astype(np.float32)


@dataclass(frozen=True)
class FineSpectra:
    """A Breakthrough Listen node's fine product, 4.3 GB. Each coarse channel has 47 lines, a DC spike and a chirp."""

    channels: int = 64
    rows: int = 16
    ffts: int = 51  # of each polarization, in a row
    top_mhz: float = 1600

    def chirp(self, channel: int) -> tuple[float, float]:
        """Its first bin, and bins a row."""
        random = np.random.default_rng([1, channel])
        return random.uniform(0.1, 0.9) * FINE_BINS, random.uniform(-1, 1)

    def piece(self, index: int) -> bytes:
        row, channel = divmod(index, self.channels)
        powers = 2 * self.ffts
        values = np.random.default_rng([2, index]).standard_gamma(powers, FINE_BINS, np.float32) / powers
        lasting = np.random.default_rng([3, channel])
        values[lasting.integers(FINE_BINS, size=47)] += np.geomspace(0.3, 100, 47, dtype=np.float32)
        values[FINE_BINS // 2] += 300
        first, slope = self.chirp(channel)
        values[round(first + slope * (row + 0.5))] += 20 / (powers * self.rows) ** 0.5
        return (values * coarse_bandpass()).tobytes()

    def write(self, path: Path) -> list[Signal]:
        row_s = self.ffts / BIN_HZ
        write_fil(path, np.empty((0, self.channels * FINE_BINS), np.float32), self.top_mhz, -BIN_HZ / 1e6, row_s)
        append_pieces(path, self.rows * self.channels, self.piece)
        signals = []
        for channel in range(self.channels):
            first, slope = self.chirp(channel)
            hz = self.top_mhz * 1e6 - (channel * FINE_BINS + first) * BIN_HZ
            signals.append(dict(frequency_hz=(hz, 8.0), drift_hz_per_s=(-slope * BIN_HZ / row_s, 0.05)))
        return signals


class CrowdedChannel:
    """300 s of a channel in GUPPI RAW, 3.5 GB: 200 carriers, 60 that wobble, 20 modems, 6 satellites, 24 chirps.

    Each emitter is made in a narrow band of its own, whose spectrum is added to that of a frame's noise.
    """

    frames = 838
    narrow_bins = 4096

    def __init__(self) -> None:
        random = np.random.default_rng(4)
        kinds = np.repeat(np.arange(5), [200, 60, 20, 6, 24])
        self.is_chirp = kinds == 4
        weak = np.log10(16 / (2 * self.frames) ** 0.5)
        decades = np.array([[0, 3], [0.5, 3], [2, 4], [1, 3], [weak, weak]])[kinds]
        self.power = 10 ** random.uniform(decades[:, 0], decades[:, 1])  # over a bin's noise
        self.hz = random.uniform(-0.44, 0.44, kinds.size) * GUPPI_CHANNEL_HZ
        self.drift = random.uniform(-1, 1, kinds.size) * np.array([0, 0, 0, 3, 4])[kinds]
        self.bend = random.uniform(-4e-3, 4e-3, kinds.size) * (kinds == 3)
        self.wobble_hz = random.uniform(2, 40, kinds.size) * (kinds == 1)
        self.wobble_rate = random.uniform(0.003, 0.1, kinds.size)
        self.baud = random.choice([50, 300, 1200], kinds.size) * (kinds == 2)

    def emitters(self, frame: int) -> NDArray[np.complex64]:
        """Their spectrum, from the lowest bin up."""
        seconds = (frame + np.arange(self.narrow_bins) / self.narrow_bins) / BIN_HZ
        spectrum = np.zeros(FINE_BINS, np.complex64)
        for i, hz in enumerate(self.hz):
            middle = round(hz / BIN_HZ)
            turns = seconds * (hz - middle * BIN_HZ + seconds * (self.drift[i] / 2 + seconds * self.bend[i] / 6))
            if self.wobble_hz[i]:
                radians_per_s = 2 * np.pi * self.wobble_rate[i]
                turns += self.wobble_hz[i] / radians_per_s * np.sin(radians_per_s * seconds)
            if self.baud[i]:
                symbols = (seconds * self.baud[i]).astype(int)
                turns += np.random.default_rng([i, frame]).integers(2, size=self.narrow_bins)[symbols - symbols[0]] / 2
            radians = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
            own = np.fft.fftshift(np.fft.fft(np.cos(radians) + 1j * np.sin(radians), norm="forward"))
            first = FINE_BINS // 2 + middle - self.narrow_bins // 2
            spectrum[first : first + self.narrow_bins] += (2 * self.power[i]) ** 0.5 * own
        return spectrum

    def piece(self, frame: int) -> bytes:
        noise = np.random.default_rng([5, frame]).standard_normal((2, 2 * FINE_BINS), np.float32).view(np.complex64)
        spectra = np.fft.ifftshift(noise * np.sqrt(coarse_bandpass()) + self.emitters(frame), axes=1)
        samples = np.ascontiguousarray(np.fft.ifft(spectra, norm="ortho").T, np.complex64)
        blocks = np.rint(16 * samples.view(np.float32)).clip(-127, 127).astype(np.int8).reshape(-1, GUPPI_CHANNEL_BYTES)
        return b"".join(guppi_header(len(blocks) * frame + i, 1) + block.tobytes() for i, block in enumerate(blocks))

    def write(self, path: Path) -> list[Signal]:
        path.write_bytes(b"")
        append_pieces(path, self.frames, self.piece)
        chirps = zip(self.hz[self.is_chirp], self.drift[self.is_chirp], strict=True)
        return [dict(frequency_hz=(1500e6 + hz, 8), drift_hz_per_s=(drift, 0.05)) for hz, drift in chirps]


@dataclass(frozen=True)
class SurveyBeam:
    """268 s of 1024 channels at 64 us, 4.3 GB: red noise, hum, 128 flashes, 40 blinking channels, 4 bursts."""

    channels: int = 1024
    pieces: int = 512
    spectra: int = 8192  # in a piece
    spectrum_s: float = 64e-6
    top_mhz: float = 1582
    band_mhz: float = 400
    bursts: tuple[tuple[float, float, float], ...] = (  # time, DM, width
        (31.7, 230, 1e-3),
        (98.2, 870, 4e-3),
        (170.9, 415, 2e-3),
        (244.4, 640, 5e-3),
    )
    pulsars: tuple[tuple[float, float, float], ...] = ()  # period, DM, acceleration

    def common(self, index: int, seconds: NDArray[np.floating]) -> NDArray[np.float32]:
        """What all channels share, in units of one's noise."""
        knots_s = np.arange(0, self.pieces * self.spectra * self.spectrum_s + 0.01, 0.01)
        red = np.interp(seconds, knots_s, np.random.default_rng(6).normal(0, 2.8e-4, knots_s.size).cumsum())
        values: NDArray[np.float32] = (red + 0.004 * (seconds * 50 % 1 < 0.1)).astype(np.float32)
        if index % 4 == 0:
            random = np.random.default_rng([7, index])
            values[random.integers(self.spectra - 200) :][: random.integers(1, 200)] += 30 ** random.uniform(-1, 0)
        return values

    def pulses(
        self, seconds: NDArray[np.floating], mhz: NDArray[np.floating], period_s: float, dm: float, accel: float
    ) -> NDArray[np.float32]:
        """Of a duty of 10%, and an S/N of 20 in all."""
        spectra = self.pieces * self.spectra
        delays_s = DISPERSION_S_MHZ2 * dm * (mhz**-2 - self.top_mhz**-2)
        from_middle = seconds - spectra * self.spectrum_s / 2
        top_turns = from_middle * (1 - accel * from_middle / 2 / 299792458) / period_s
        late_turns = delays_s * (1 - accel * from_middle.mean() / 299792458) / period_s
        turns: NDArray[np.float32] = (top_turns % 1).astype(np.float32)[:, None] - (late_turns % 1).astype(np.float32)
        return (turns - np.floor(turns) < 0.1) * np.float32(20 / (0.09 * self.channels * spectra) ** 0.5)

    def piece(self, index: int) -> bytes:
        seconds = (index * self.spectra + np.arange(self.spectra)) * self.spectrum_s
        values = np.random.default_rng([8, index]).standard_normal((self.spectra, self.channels), np.float32)
        values += self.common(index, seconds)[:, None]
        blinking = np.random.default_rng(9).choice(self.channels, 40, replace=False)
        values[:, blinking] += np.where(np.outer(seconds, 1 + np.arange(40)) % 1 < 0.5, 3, -3)
        mhz = self.top_mhz - self.band_mhz * np.arange(self.channels) / self.channels
        for time_s, dm, width_s in self.bursts:
            starts_s = time_s - width_s / 2 + DISPERSION_S_MHZ2 * dm * (mhz**-2 - self.top_mhz**-2)
            if starts_s[0] <= seconds[-1] and starts_s[-1] + width_s >= seconds[0]:
                is_on = (seconds[:, None] >= starts_s) & (seconds[:, None] < starts_s + width_s)
                values += is_on * np.float32(13 / (self.channels * width_s / self.spectrum_s) ** 0.5)
        for pulsar in self.pulsars:
            values += self.pulses(seconds, mhz, *pulsar)
        return np.rint(128 + 16 * values).clip(0, 255).astype(np.uint8).tobytes()

    def write(self, path: Path) -> list[Signal]:
        step_mhz = -self.band_mhz / self.channels
        write_fil(path, np.empty((0, self.channels), np.uint8), self.top_mhz, step_mhz, self.spectrum_s)
        append_pieces(path, self.pieces, self.piece)
        if self.pulsars:
            return [dict(period_s=(period_s, 1e-4 * period_s), dm=(dm, 10)) for period_s, dm, _ in self.pulsars]
        return [dict(time_s=(time_s, 0.05), dm=(dm, 20)) for time_s, dm, _ in self.bursts]
