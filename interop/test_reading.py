"""Ozma decodes files as the packages that wrote them do."""

import json
from pathlib import Path

import astropy.units as u
import baseband
import baseband.data
import h5py
import hdf5plugin
import numpy as np
import pytest
import sigmf
from astropy.time import Time

START = Time("2021-03-04T05:06:07", precision=9)
SIZE = 64


def check_against_baseband(ozma, name, reader, options="", polarizations_axis=None):
    """Compares the first stream sample by sample, and all others through their spectra."""
    samples = reader.read()
    info = json.loads(ozma(f"info {name} {options} --json --samples {len(samples)}"))
    assert info["samples"] == len(samples)
    assert info["sample_rate_hz"] == pytest.approx(reader.sample_rate.to_value(u.Hz))
    assert abs((Time(info["start_time"]) - reader.start_time).sec) < 1e-6
    first = np.array(info["first_samples"]) @ [1, 1j]
    np.testing.assert_allclose(first, samples.reshape(len(samples), -1)[:, 0], rtol=1e-5, atol=1e-6)

    ozma(f"search {name} {options} --fft-size {SIZE} -o out")
    power = np.abs(np.fft.fft(samples[: len(samples) // SIZE * SIZE].reshape(-1, SIZE, *samples.shape[1:]), axis=1)) ** 2
    power = power.mean(axis=0) / SIZE
    power = np.fft.fftshift(power, axes=0) if np.iscomplexobj(samples) else power[: SIZE // 2]
    if polarizations_axis:
        power = power.sum(axis=polarizations_axis)
    with h5py.File("out/results.h5") as results:
        np.testing.assert_allclose(results["mean_spectrum"][:], power.reshape(len(power), -1).T, rtol=1e-3)


def noise(shape, complex_data, scale=1.0):
    parts = np.random.default_rng(1).standard_normal((2, *shape)) * scale
    return (parts[0] + 1j * parts[1] if complex_data else parts[0]).astype("c8" if complex_data else "f4")


@pytest.mark.parametrize("complex_data", [False, True])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("edv", [False, 1])
def test_vdif(ozma, bits, complex_data, edv):
    layout = dict(nthread=3, nchan=4, bps=bits, complex_data=complex_data, samples_per_frame=400, edv=edv)
    with baseband.open("a.vdif", "ws", format="vdif", sample_rate=4 * u.kHz, time=START, **layout) as writer:
        writer.write(noise((6400, 3, 4), complex_data, 2))
    with baseband.open("a.vdif", "rs", format="vdif") as reader:
        check_against_baseband(ozma, "a.vdif", reader)


@pytest.mark.parametrize("bits", [1, 2])
def test_mark5b(ozma, bits):
    layout = dict(format="mark5b", nchan=8, bps=bits, sample_rate=40 * u.kHz)
    with baseband.open("a.m5b", "ws", time=START, **layout) as writer:
        writer.write(noise((80000, 8), False, 2))
    with baseband.open("a.m5b", "rs", ref_time=START, **layout) as reader:
        check_against_baseband(ozma, "a.m5b", reader, f"--channel-count 8 --bits {bits} --reference-date 2021-01-01")


@pytest.mark.parametrize("kind, channels", [("guppi", 4), ("dada", 1), ("dada", 4)])
def test_guppi_and_dada(ozma, kind, channels):
    layout = dict(npol=2, nchan=channels, bps=8, samples_per_frame=4096, sample_rate=1 * u.MHz, time=START)
    layout.update(dict(pktsize=1024) if kind == "guppi" else dict(complex_data=True))
    with baseband.open("a.raw", "ws", format=kind, squeeze=False, **layout) as writer:
        writer.write(noise((4096 * (3 if kind == "guppi" else 1), 2, channels), True, 20))
    with baseband.open("a.raw", "rs", format=kind, squeeze=False) as reader:
        check_against_baseband(ozma, "a.raw", reader, polarizations_axis=1)


@pytest.mark.parametrize("name, axis", [("SAMPLE_VDIF", None), ("SAMPLE_DADA", 1), ("SAMPLE_PUPPI", 1)])
def test_basebands_own_recordings(ozma, name, axis):
    path = getattr(baseband.data, name)
    with baseband.open(path, "rs", squeeze=False) as reader:
        check_against_baseband(ozma, path, reader, polarizations_axis=axis)


@pytest.mark.parametrize("datatype", ["cf32_le", "cf64_be", "ci16_le", "ci32_be", "cu8", "ri8", "ru16_be"])
def test_sigmf_pair_and_archive(ozma, datatype):
    word = (">" if datatype.endswith("be") else "<") + datatype[1] + str(int(datatype[2:].split("_")[0]) // 8)
    np.random.default_rng(1).integers(0, 120, 200).astype(word).tofile("a.sigmf-data")
    recording = sigmf.SigMFFile(data_file="a.sigmf-data", global_info={"core:datatype": datatype, "core:sample_rate": 1e6})
    recording.add_capture(0, {"core:frequency": 915e6})
    recording.tofile("a.sigmf-meta")
    recording.archive("b.sigmf")
    for name in ("a.sigmf-meta", "b.sigmf"):
        info = json.loads(ozma(f"info {name} --json --samples 999"))
        assert info["center_frequency_hz"] == 915e6
        np.testing.assert_allclose(np.array(info["first_samples"]) @ [1, 1j], recording.read_samples(), rtol=1e-5)


@pytest.mark.parametrize("compression", ["lz4", "zstd", "none"])
@pytest.mark.parametrize("chunks", [(1, 1, 5003), (7, 1, 1000)])
def test_bitshuffle(ozma, compression, chunks):
    power = np.random.default_rng(1).gamma(100, 1e7, (16, 1, 5003)).astype("f4")
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("data", data=power, chunks=chunks, **hdf5plugin.Bitshuffle(cname=compression))
        data.attrs.update(fch1=8400.0, foff=-2.79e-6, tsamp=18.25, tstart=59000.5, source_name=b"Voyager1")
    ozma("spectra a.h5 -o b.h5")
    with h5py.File("b.h5") as file:
        np.testing.assert_array_equal(file["data"][:], power)
        assert file["data"].attrs["fch1"] == pytest.approx(8400.0, abs=1e-11)


@pytest.mark.parametrize("ending", ["gz", "xz", "zip"])
def test_compressed_sigmf_archive(ozma, ending):
    np.random.default_rng(1).standard_normal(200).astype("f4").tofile("a.sigmf-data")
    recording = sigmf.SigMFFile(data_file="a.sigmf-data", global_info={"core:datatype": "cf32_le", "core:sample_rate": 1e6})
    recording.add_capture(0, {"core:frequency": 915e6})
    recording.archive(f"b.sigmf.{ending}", compression=ending)
    assert Path(f"b.sigmf.{ending}").read_bytes()[257:262] != b"ustar"
    info = json.loads(ozma(f"info b.sigmf.{ending} --json --samples 999"))
    np.testing.assert_allclose(np.array(info["first_samples"]) @ [1, 1j], recording.read_samples(), rtol=1e-6)
