"""Wraps noise in a format's headers, so that its reader can be timed: wrap.py guppi|fil|vdif|vdif16 NOISE OUTPUT.

NOISE is signed bytes for GUPPI and the filterbank, and random bits for VDIF.
"""

import struct
import sys
from collections.abc import Callable
from itertools import count

GUPPI_CHANNELS = 64
GUPPI_CHANNEL_BYTES = 2 << 20  # in a block
GUPPI_CHANNEL_HZ = 187.5e6 / 64
VDIF_PAYLOAD_BYTES = 8000
VDIF_RATE_MHZ = 64
FIL_CHANNELS = 4096


def guppi_header(index: int, channels: int = GUPPI_CHANNELS) -> bytes:
    """As Breakthrough Listen records: two polarizations of 8 bits."""
    band = dict(OBSNCHAN=channels, OBSFREQ=1500, OBSBW=channels * GUPPI_CHANNEL_HZ / 1e6)
    cards = dict(BLOCSIZE=channels * GUPPI_CHANNEL_BYTES, NPOL=4, NBITS=8, DIRECTIO=1, **band)
    text = "".join(f"{name:8}= {value:<70}" for name, value in {**cards, "PKTIDX": 16384 * index}.items()) + "END".ljust(80)
    return text.encode().ljust(-(-len(text) // 512) * 512, b"\0")


def vdif_header(threads: int, log_channels: int) -> Callable[[int], bytes]:
    """Real samples of 2 bits, with the rate in an EDV 1 header."""
    frames_per_second = (VDIF_RATE_MHZ * 1_000_000 << log_channels) // (4 * VDIF_PAYLOAD_BYTES)

    def header(index: int) -> bytes:
        second, number = divmod(index // threads, frames_per_second)
        size = log_channels << 24 | (VDIF_PAYLOAD_BYTES + 32) // 8
        rate = 1 << 24 | 1 << 23 | VDIF_RATE_MHZ // 2
        return struct.pack("<8I", second, 40 << 24 | number, size, 1 << 26 | index % threads << 16, rate, 0xACABFEED, 0, 0)

    return header


def fil_header(index: int, channels: int = FIL_CHANNELS, step_mhz: float = -400 / FIL_CHANNELS, spectrum_s: float = 64e-6) -> bytes:
    """From 1600 MHz on, in signed bytes."""

    def word(text: str) -> bytes:
        return struct.pack("<i", len(text)) + text.encode()

    integers = dict(nchans=channels, nbits=8, nifs=1, data_type=1)
    reals = dict(fch1=1600, foff=step_mhz, tsamp=spectrum_s, tstart=60000)
    fields = [word(name) + struct.pack("<i", value) for name, value in integers.items()]
    fields += [word(name) + struct.pack("<d", value) for name, value in reals.items()]
    return b"".join([word("HEADER_START"), *fields, word("signed"), b"\1", word("HEADER_END")]) if index == 0 else b""


def main(kind: str, noise_path: str, output_path: str) -> None:
    header, payload_bytes, group = {
        "guppi": (guppi_header, GUPPI_CHANNELS * GUPPI_CHANNEL_BYTES, 1),
        "fil": (fil_header, FIL_CHANNELS * 1000, 1),
        "vdif": (vdif_header(8, 0), VDIF_PAYLOAD_BYTES, 8),
        "vdif16": (vdif_header(1, 4), VDIF_PAYLOAD_BYTES, 1),
    }[kind]
    with open(noise_path, "rb") as noise, open(output_path, "wb", buffering=1 << 20) as output:
        for first in count(0, group):
            payloads = [noise.read(payload_bytes) for _ in range(group)]
            if len(payloads[-1]) < payload_bytes:
                return
            for index, payload in enumerate(payloads, first):
                output.write(header(index))
                output.write(payload)


if __name__ == "__main__":
    main(*sys.argv[1:])
