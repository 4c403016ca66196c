"""Ozma's barycentric columns are astropy's, and riptide and your read what it exports."""

import csv
import struct
import subprocess
import sys
from pathlib import Path

import astropy.units as u
import h5py
import numpy as np
import pytest
import riptide
from astropy.coordinates import EarthLocation, SkyCoord, get_body_barycentric
from astropy.time import Time, TimeDelta
from astropy.utils import iers

iers.conf.auto_download = False
iers.conf.auto_max_age = None

DISPERSION = 4148.808  # s MHz^2 at DM 1
SPECTRA, CHANNELS, SAMPLE_S = 16000, 256, 1e-3
FREQUENCIES = 1500 - np.arange(CHANNELS)
PERIOD_S, PULSAR_DM, BURST_S, BURST_DM = 0.137, 60, 7, 350  # your centres no burst whose sweep is shorter
SEARCH = "--search pulse --dm-max 400 --min-period 0.1 --max-period 0.2 --device cpu --pictures 0"


def write_filterbank(name, channels=CHANNELS):
    """A pulsar and a burst, in 8 bits."""
    time = (np.arange(SPECTRA)[:, None] + 0.5) * SAMPLE_S
    delay = DISPERSION * (FREQUENCIES[:channels] ** -2.0 - FREQUENCIES[0] ** -2.0)
    values = np.random.default_rng(1).normal(size=(SPECTRA, channels))
    values += 1.6 / channels**0.5 * ((time - PULSAR_DM * delay) % PERIOD_S < 4e-3)
    values += 15 / channels**0.5 * (abs(time - BURST_DM * delay - BURST_S) < 2e-3)

    def word(text):
        return struct.pack("<i", len(text)) + text.encode()

    integers = {"telescope_id": 6, "data_type": 1, "nchans": channels, "nbits": 8, "nifs": 1}
    reals = {"fch1": 1500, "foff": -1, "tstart": 59313.25, "tsamp": SAMPLE_S, "src_raj": 180738, "src_dej": -84743}
    header = word("HEADER_START") + word("source_name") + word("J1807-0847")
    header += b"".join(word(key) + struct.pack("<i", value) for key, value in integers.items())
    header += b"".join(word(key) + struct.pack("<d", value) for key, value in reals.items())
    Path(name).write_bytes(header + word("HEADER_END") + np.round(128 + 16 * values).astype("u1").tobytes())


def arrival_at_barycentre(time, source):
    """In TDB, with the Shapiro delay that astropy leaves out."""
    from_sun = (get_body_barycentric("earth", time) - get_body_barycentric("sun", time)).xyz.to_value(u.au)
    shapiro_s = 2 * 4.925491e-6 * np.log(np.linalg.norm(from_sun) + source.cartesian.xyz.value @ from_sun)
    return time.tdb + time.light_travel_time(source) + TimeDelta(shapiro_s, format="sec")


@pytest.mark.parametrize("seed", range(8))
def test_barycentric_columns(ozma, seed):
    rng = np.random.default_rng(seed)
    latitude, longitude, height = rng.uniform([-90, -180, 0], [90, 180, 5000])
    ra, dec = rng.uniform([0, -90], [360, 90])
    site = EarthLocation.from_geodetic(longitude, latitude, height)
    start = Time(Time(rng.uniform(48000, 60600), format="mjd").isot, location=site)
    source = SkyCoord(ra, dec, unit="deg")
    write_filterbank("a.fil", channels=32)
    place = f"--site {latitude},{longitude},{height} --ra {ra} --dec {dec} --start-time {start.isot}"
    ozma(f"search a.fil {SEARCH} {place} -o out")
    with h5py.File("out/results.h5") as results:
        table = {name: column[:] for name, column in results["candidates"].items()}

    def arrival(time_s):
        return arrival_at_barycentre(start + TimeDelta(time_s, format="sec"), source)

    assert {b"pulse", b"periodic"} <= set(table["kind"])
    for row in range(len(table["kind"])):
        dispersion_s = DISPERSION * table["dm"][row] / (table["frequency_hz"][row] / 1e6) ** 2
        found = Time(table["barycentric_mjd"][row], format="mjd", scale="tdb")
        assert abs((found - arrival(table["time_s"][row] - dispersion_s)).sec) < 2e-6
        if table["kind"][row] == b"periodic":
            stretch = (arrival(SPECTRA * SAMPLE_S) - arrival(0)).sec / (SPECTRA * SAMPLE_S)
            assert table["barycentric_period_s"][row] / table["period_s"][row] == pytest.approx(stretch, abs=2e-10)


def test_riptide_finds_the_pulsar_in_a_series(ozma):
    write_filterbank("a.fil")
    ozma(f"search a.fil {SEARCH} --export presto --export-dms {PULSAR_DM} -o out")
    series = riptide.TimeSeries.from_presto_inf(f"out/series_DM{PULSAR_DM}.00.inf")
    assert (series.nsamp, series.tsamp, series.metadata["dm"]) == (SPECTRA, SAMPLE_S, PULSAR_DM)
    assert series.metadata["mjd"] == 59313.25
    assert series.metadata["skycoord"].separation(SkyCoord("18h07m38s -08d47m43s")).arcsec < 0.01

    stored = np.frombuffer(Path("a.fil").read_bytes()[-SPECTRA * CHANNELS :], "u1").reshape(SPECTRA, CHANNELS)
    shifts = np.round(DISPERSION * PULSAR_DM * (FREQUENCIES**-2.0 - FREQUENCIES[0] ** -2.0) / SAMPLE_S).astype(int)
    whole = SPECTRA - shifts.max()
    plain = sum(stored[shift : shift + whole, channel].astype(float) for channel, shift in enumerate(shifts))
    assert np.corrcoef(plain, series.data[:whole])[0, 1] > 0.99

    _, periodogram = riptide.ffa_search(series, period_min=0.1, period_max=0.2, bins_min=90, bins_max=100)
    snrs = periodogram.snrs.max(axis=1)
    assert periodogram.periods[snrs.argmax()] == pytest.approx(PERIOD_S, rel=2e-4)
    assert snrs.max() > 25


def test_your_makes_fetchs_pictures(ozma):
    write_filterbank("a,b.fil")
    ozma(f"search a,b.fil {SEARCH} --export fetch -o out")
    with open("out/fetch.csv") as file:
        assert len(list(csv.DictReader(file))) == 1
    maker = Path(sys.executable).parent / "your_candmaker.py"
    subprocess.run([sys.executable, maker, "-c", "out/fetch.csv", "-n", "1", "--no_log_file"], check=True)
    with h5py.File(next(Path().glob("cand_*.h5"))) as pictures:
        profile, plane = pictures["data_freq_time"][:].sum(axis=1), pictures["data_dm_time"][:]
    assert abs(profile.argmax() - 128) <= 2
    assert np.abs(np.array(np.unravel_index(plane.argmax(), plane.shape)) - 128).max() <= 3
