"""Has setigen make the inputs of drift.py, at the resolution of Breakthrough Listen's fine product."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import setigen
from numpy.typing import NDArray
from setigen import voltage

BIN_HZ = 3e9 / 2**30
FFTS_PER_ROW = 51
ROWS = 16
ROW_S = FFTS_PER_ROW / BIN_HZ
LENGTH_S = ROWS * ROW_S
BASE_HZ = 1420e6

DRIFTS_HZ_PER_S = [0, 0.05, 0.15, 0.3, 0.5, 1, 2, 4]
IDEAL_SNR = 20

# Many narrow coarse channels, because setigen's filterbank takes a Python step for each sample of a channel.
CHANNELS = 32
FFT_SIZE = 8192
BRANCHES = 2 * (CHANNELS + 1)  # channel 0 is real, and so left out
TAPS = 64  # for a flat passband: turboSETI would take its slopes for noise
SLOTS = [-3200, -1920, -640, 640, 1920, 3200]  # bins from a channel's centre; turboSETI keeps one hit within 844

WIDE_FFT_SIZE = 2**20


@dataclass(frozen=True)
class Track:
    frequency_hz: float
    drift_hz_per_s: float
    time_s: float = 0

    def frequency_at(self, time_s: float) -> float:
        return self.frequency_hz + self.drift_hz_per_s * (time_s - self.time_s)


def recorded_chirps() -> list[Track]:
    random = np.random.default_rng(1)
    slots = np.add.outer(FFT_SIZE * np.arange(1, CHANNELS + 1), SLOTS).ravel()
    frequencies_hz = BASE_HZ + BIN_HZ * (slots + random.uniform(-50, 50, slots.size))
    drifts = random.permutation(np.resize(np.outer([1, -1], DRIFTS_HZ_PER_S), slots.size))
    return [Track(*pair) for pair in zip(frequencies_hz, drifts)]


def chirp_voltages(chirps: list[Track], times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the chirps, each of IDEAL_SNR when added to unit noise in both polarizations."""
    power_over_noise = IDEAL_SNR / np.sqrt(2 * FFTS_PER_ROW * ROWS)
    amplitude = 2 * np.sqrt(power_over_noise / (BRANCHES * FFT_SIZE))
    start_hz, drift = np.transpose([(chirp.frequency_hz - BASE_HZ, chirp.drift_hz_per_s) for chirp in chirps])

    # A matrix product is far cheaper than a cosine for each chirp and sample. Every piece starts at its exact phase
    # and goes on at the frequency of the call's middle, which is wrong by less than a thousandth of a turn.
    pieces_s = times_s.reshape(-1, 8 * BRANCHES)
    starts_s, offsets_s = pieces_s[:, :1], pieces_s[0] - times_s[0]
    turns_before = start_hz * starts_s + drift / 2 * starts_s**2
    turns_within = np.outer(start_hz + drift * times_s.mean(), offsets_s)
    return np.ravel(amplitude * np.exp(2j * np.pi * turns_before) @ np.exp(2j * np.pi * turns_within)).real


def write_voltages(path: Path, chirps: list[Track]) -> None:
    antenna = voltage.Antenna(sample_rate=BRANCHES * FFT_SIZE * BIN_HZ, fch1=BASE_HZ, num_pols=2, seed=2)
    for stream in antenna.streams:
        stream.add_noise(v_mean=0, v_std=1)
        stream.add_signal(partial(chirp_voltages, chirps))
    backend = voltage.RawVoltageBackend(
        antenna,
        # The levels are set once, so that the gain is steady.
        digitizer=voltage.RealQuantizer(stats_calc_period=-1),
        filterbank=voltage.PolyphaseFilterbank(num_taps=TAPS, num_branches=BRANCHES),
        requantizer=voltage.ComplexQuantizer(num_bits=8, stats_calc_period=-1),
        start_chan=1,
        num_chans=CHANNELS,
        block_size=4 * CHANNELS * FFT_SIZE * FFTS_PER_ROW,
        num_subblocks=FFTS_PER_ROW,
    )
    stem = path.with_name("draft")
    # setigen's wheel lacks its header template.
    backend.record(stem, num_blocks=ROWS, length_mode="num_blocks", load_template=False, verbose=False)
    stem.with_suffix(".0000.raw").rename(path)


def wide_chirps(channels: int) -> list[Track]:
    drifts = [-2, -0.4, 0.1, 1] * channels
    return [Track(BASE_HZ - (slot + 0.5) / 4 * WIDE_FFT_SIZE * BIN_HZ, drift) for slot, drift in enumerate(drifts)]


def write_wide_spectra(path: Path, channels: int) -> None:
    frame = setigen.Frame(fchans=channels * WIDE_FFT_SIZE, tchans=ROWS, df=BIN_HZ, dt=ROW_S, fch1=BASE_HZ, seed=3)
    frame.add_noise(x_mean=10, noise_type="chi2")
    for chirp in wide_chirps(channels):
        smear_bins = max(1, abs(chirp.drift_hz_per_s) * ROW_S / BIN_HZ)
        frame.add_signal(
            setigen.constant_path(chirp.frequency_hz, chirp.drift_hz_per_s),
            # Plain to both programs, yet not so strong that turboSETI's loop over hits costs it time.
            t_profile=frame.get_intensity(snr=20 * smear_bins),
            f_profile=setigen.sinc2_f_profile(width=2 * BIN_HZ),
            bounding_f_range=(chirp.frequency_hz - 1e3, chirp.frequency_hz + 1e3),
            doppler_smearing=True,
            smearing_subsamples=FFTS_PER_ROW,
        )
    frame.data = frame.data.astype(np.float32)
    draft = path.with_name("draft.h5")
    frame.save_h5(str(draft))
    with h5py.File(draft, "r+") as file:
        file["data"].attrs["nfpc"] = WIDE_FFT_SIZE
    draft.rename(path)
