"""Ozma reads pulsar observers' files as astropy, your and riptide do."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import riptide
import your
from astropy.io import fits

REAL_DATA = Path(os.environ.get("OZMA_REAL_DATA", "absent"))
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="no real recordings in $OZMA_REAL_DATA")


def spectra_of(ozma, name):
    """[time, channel], in the order of the file."""
    ozma(f"spectra {name} -o copy.h5 --overwrite")
    with h5py.File("copy.h5") as file:
        return file["data"][:, 0, :]


def astropy_powers(name):
    with fits.open(name) as file:
        keys, rows = file["SUBINT"].header, file["SUBINT"].data
        bits, shape = keys["NBITS"], (len(rows), 1, keys["NPOL"], keys["NCHAN"])
        raw = np.asarray(rows["DATA"]).reshape(len(rows), -1)
        if bits < 8:
            raw = np.unpackbits(raw, axis=1).reshape(len(rows), -1, bits) @ (1 << np.arange(bits)[::-1])
        raw = raw.reshape(len(rows), -1, *shape[2:]) - np.float64(keys.get("ZERO_OFF", 0))
        values = raw * rows["DAT_SCL"].reshape(shape) + rows["DAT_OFFS"].reshape(shape)
        summed = 2 if keys["POL_TYPE"].startswith("AABB") else 1
        return (values[:, :, :summed].sum(axis=2) * rows["DAT_WTS"][:, None]).reshape(-1, keys["NCHAN"])


@pytest.mark.parametrize("kind, products", [("AA+BB", 1), ("AABB", 2), ("AABBCRCI", 4), ("IQUV", 4)])
@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16, 32])
def test_psrfits_from_astropy(ozma, bits, kind, products):
    rng = np.random.default_rng(bits)
    rows, spectra, channels = 3, 10, 24
    count = spectra * products * channels * min(bits, 8) // 8
    letter, data = {
        16: ("I", rng.integers(-30000, 30000, (rows, count))),
        32: ("E", rng.uniform(0, 100, (rows, count))),
    }.get(bits, ("B", rng.integers(0, 256, (rows, count))))
    floats = {
        "DAT_FREQ": np.tile(1400 - 0.3 * np.arange(channels), (rows, 1)),
        "DAT_WTS": rng.uniform(0.5, 1, (rows, channels)),
        "DAT_OFFS": rng.uniform(1e5, 2e5, (rows, products * channels)),
        "DAT_SCL": rng.uniform(0.5, 2, (rows, products * channels)) * 2e4 / min(2**bits, 2**16),
    }
    columns = [fits.Column("OFFS_SUB", "D", array=(np.arange(rows) + 0.5) * spectra * 1e-3)]
    columns += [fits.Column(name, f"{values.shape[1]}E", array=values) for name, values in floats.items()]
    table = fits.BinTableHDU.from_columns(
        [*columns, fits.Column("DATA", f"{count}{letter}", array=data)], name="SUBINT"
    )
    table.header.update(
        NBITS=bits, NPOL=products, POL_TYPE=kind, NCHAN=channels, NSBLK=spectra, TBIN=1e-3, ZERO_OFF=0.5
    )
    primary = fits.PrimaryHDU()
    primary.header.update(FITSTYPE="PSRFITS", OBS_MODE="SEARCH", STT_IMJD=60000, STT_SMJD=0, STT_OFFS=0.0)
    fits.HDUList([primary, table]).writeto("a.fits")
    np.testing.assert_allclose(spectra_of(ozma, "a.fits"), astropy_powers("a.fits"), rtol=1e-6)


@needs_real_data
def test_real_parkes_file(ozma):
    path = REAL_DATA / "psrfits/parkes_4bit.sf"
    np.testing.assert_allclose(spectra_of(ozma, path), astropy_powers(path), rtol=1e-5)


@needs_real_data
def test_real_burst_as_your_reads_it(ozma):
    path = REAL_DATA / "psrfits/FRB180417_beam28.fits"
    np.testing.assert_array_equal(spectra_of(ozma, path), your.Your(str(path)).get_data(0, 5120))


@needs_real_data
@pytest.mark.parametrize("ending, read", [("inf", "from_presto_inf"), ("tim", "from_sigproc")])
def test_real_series_as_riptide_reads_them(ozma, ending, read):
    path = REAL_DATA / f"series/GBT_J1807-0847.{ending}"
    series = getattr(riptide.TimeSeries, read)(str(path))
    info = json.loads(ozma(f"info {path} --json --samples {series.nsamp + 1}"))
    np.testing.assert_array_equal(np.array(info["first_samples"], dtype="f4")[:, 0], series.data)
    assert info["sample_rate_hz"] == pytest.approx(1 / series.tsamp)
    assert info["channel_dm"] == pytest.approx(series.metadata["dm"])
