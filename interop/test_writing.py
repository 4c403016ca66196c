"""Other people's programs open what Ozma writes, and find the signals where they were put."""

import json

import blimpy
import numpy as np
import pytest
import sigmf
from turbo_seti.find_doppler.find_doppler import FindDoppler
from turbo_seti.find_event.find_event import read_dat

DESCRIBED = "--sample-rate 32768 --center-frequency 1420MHz --start-time 2023-02-25T12:00:00Z"
TONE_MHZ = 1420.005


@pytest.mark.parametrize("extension", ["h5", "fil"])
def test_blimpy(ozma, extension):
    ozma("simulate -o a.cf32 --sample-rate 32768 --duration 16s --tone 5kHz:50")
    ozma(f"spectra a.cf32 {DESCRIBED} -f 32768,1024 -t 2,8 -o a.{extension}")
    samples = np.fromfile("a.cf32", "c8")
    for number, (size, integration) in enumerate([(32768, 2), (1024, 8)]):
        waterfall = blimpy.Waterfall(f"a.{number:04}.{extension}")
        header = waterfall.header
        assert (header["tstart"], header["tsamp"]) == (60000.5, size * integration / 32768)
        frequencies_mhz = header["fch1"] + header["foff"] * np.arange(size)
        rising = np.argsort(frequencies_mhz)
        np.testing.assert_allclose(frequencies_mhz[rising], 1420 + np.fft.fftshift(np.fft.fftfreq(size)) * 0.032768, rtol=1e-14)
        power = (np.abs(np.fft.fftshift(np.fft.fft(samples.reshape(-1, integration, size)), axes=2)) ** 2).sum(axis=1)
        assert np.linalg.norm(waterfall.data[:, 0, rising] - power) < 1e-5 * np.linalg.norm(power)


@pytest.mark.parametrize("sideband, sign", [("upper", 1), ("lower", -1)])
@pytest.mark.parametrize("extension", ["h5", "fil"])
def test_turbo_seti(ozma, extension, sideband, sign):
    ozma(f"simulate -o a.cs8 --sample-rate 32768 --duration 16s --tone {sign * 5000}:60:{sign * 0.4}")
    ozma(f"spectra a.cs8 {DESCRIBED} --sideband {sideband} -o a.{extension}")
    FindDoppler(f"a.{extension}", max_drift=1, snr=20, out_dir=".", n_coarse_chan=1).search()
    hits = np.loadtxt("a.dat", ndmin=2)
    assert len(hits) == 1
    assert hits[0, 1] == pytest.approx(0.4, abs=0.07)
    assert hits[0, 3] == pytest.approx(TONE_MHZ, abs=2e-6)


def test_turbo_seti_reads_the_hit_list(ozma):
    ozma("simulate -o a.cs8 --sample-rate 32768 --duration 16s --tone 5kHz:60:-0.4")
    ozma(f"search a.cs8 {DESCRIBED} --search drift --resolution 1 -o out")
    hits = read_dat("out/candidates.dat")
    assert len(hits) == 1
    assert hits["DriftRate"][0] == pytest.approx(-0.4, abs=0.01)
    assert hits["Freq"][0] == pytest.approx(TONE_MHZ, abs=1e-6)
    assert float(hits["MJD"][0]) == 60000.5


def test_ozma_reads_what_blimpy_rewrites(ozma):
    ozma("simulate -o a.cs8 --sample-rate 32768 --duration 16s --tone 5kHz:50")
    ozma(f"spectra a.cs8 {DESCRIBED} -o a.fil")
    blimpy.Waterfall("a.fil").write_to_hdf5("b.h5")  # with bitshuffle, as in the archive
    for name in ("a.fil", "b.h5"):
        ozma(f"search {name} -o {name}.out")
    with open("a.fil.out/candidates.csv") as first, open("b.h5.out/candidates.csv") as second:
        rows = first.readlines()
        assert rows == second.readlines()
    assert [float(row.split(",")[3]) for row in rows[1:]] == pytest.approx([TONE_MHZ * 1e6], abs=1e-3)


@pytest.mark.parametrize("name", ["a.sigmf-meta", "b.sigmf"])
def test_sigmf_validator(ozma, name):
    ozma("simulate -o a.sigmf-data --format cs16 --sample-rate 32768 --duration 16s --tone 5kHz:50 --burst -2kHz:200:5s")
    recording = sigmf.SigMFFile(data_file="a.sigmf-data", global_info={"core:datatype": "ci16_le", "core:sample_rate": 32768})
    recording.add_capture(0, {"core:frequency": 1420e6})
    recording.add_annotation(1000, 10, {"core:label": "mine"})
    recording.tofile("a.sigmf-meta")
    recording.archive("b.sigmf")
    ozma(f"search {name} -o out")

    with open("out/candidates.sigmf-meta") as file:
        sigmf.validate.validate(json.load(file))
    annotations = sigmf.sigmffile.fromfile("out/candidates.sigmf-meta").get_annotations()
    assert [(box["core:label"], box["core:sample_start"]) for box in annotations] == [("line", 0), ("mine", 1000), ("spike", 5 * 32768)]
    assert annotations[0]["core:freq_lower_edge"] < TONE_MHZ * 1e6 < annotations[0]["core:freq_upper_edge"]
