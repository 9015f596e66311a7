"""Just enough of little-endian pcapng to derive captures from others."""

import struct
from collections.abc import Iterator
from pathlib import Path

PACKET_BLOCK = 6
# Offsets in an Enhanced Packet Block that holds Ethernet, IPv4 and TCP or UDP.
TIME, SOURCE, DESTINATION, PORTS = 12, 28 + 26, 28 + 30, 28 + 34
# A section, and one Ethernet interface whose ticks are nanoseconds.
HEADER = struct.pack("<IIIHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28) + struct.pack(
    "<IIHHIHHB3xII", 1, 32, 1, 0, 262144, 9, 1, 9, 0, 32
)


def blocks(capture: Path) -> Iterator[tuple[bool, bytearray]]:
    """Each block of a little-endian pcapng file, and whether it is a packet."""
    with capture.open("rb") as file:
        while header := file.read(8):
            kind, length = struct.unpack("<II", header)
            yield kind == PACKET_BLOCK, bytearray(header + file.read(length - 8))


def time_of(packet: bytearray) -> int:
    high, low = struct.unpack_from("<II", packet, TIME)
    return int(high << 32 | low)


def set_time(packet: bytearray, ticks: int) -> None:
    struct.pack_into("<II", packet, TIME, ticks >> 32, ticks & 0xFFFF_FFFF)


def packet_block(nanoseconds: int, frame: bytes) -> bytearray:
    padded = frame + bytes(-len(frame) % 4)
    length = 32 + len(padded)
    fields = (PACKET_BLOCK, length, 0, *divmod(nanoseconds, 1 << 32), len(frame), len(frame))
    return bytearray(struct.pack("<7I", *fields) + padded + struct.pack("<I", length))
