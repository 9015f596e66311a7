"""A capture of many WebRTC calls: copies of a real call's ICE and DTLS, each followed by RTP."""

import heapq
import random
import struct
from collections.abc import Iterator
from pathlib import Path

from pcapng import packet_block, time_of

# Nanosecond pcap of raw IP.
REAL_CALL = Path(__file__).parents[2] / "fixtures/dtls/webrtc.client.pcap"
USERNAME_FRAGMENT = b"mWXs"
CALLS = 2000
BETWEEN_CALLS_NS = 10_000_000
MEDIA_PACKETS = 400
MEDIA_START_NS, BETWEEN_MEDIA_NS = 300_000_000, 5_000_000
# Audio, and video.
MEDIA_BYTES = [120, 120, 1100, 1100]

ETHERNET = bytes.fromhex("020000000002 020000000001 0800")
# Offsets in an IPv4 packet that holds UDP.
SOURCE, DESTINATION, PAYLOAD = 12, 16, 28
# The record's header, the message's, and the version come before it.
CLIENT_RANDOM = slice(PAYLOAD + 27, PAYLOAD + 59)


def calls() -> Iterator[bytearray]:
    real = list(real_call())
    return heapq.merge(*(call(real, number) for number in range(CALLS)), key=time_of)


def real_call() -> Iterator[tuple[int, bytes]]:
    """Its IPv4 packets, each with the nanoseconds since the first."""
    data, at, start = REAL_CALL.read_bytes(), 24, 0
    while at < len(data):
        seconds, nanoseconds, length, _ = struct.unpack_from("<4I", data, at)
        packet, time = data[at + 16 : at + 16 + length], seconds * 10**9 + nanoseconds
        at, start = at + 16 + length, start or time
        if packet[0] >> 4 == 4:
            yield time - start, packet


def call(real: list[tuple[int, bytes]], number: int) -> Iterator[bytearray]:
    """A copy with a caller, an ICE username and a ClientHello random of its own."""
    draw = random.Random(number)
    caller = real[0][1][SOURCE : SOURCE + 4]
    old_random = next(packet[CLIENT_RANDOM] for _, packet in real if packet[PAYLOAD] == 22)
    new_random = draw.randbytes(32)
    for time, original in heapq.merge(real, media(real[0][1], real[1][1], draw)):
        packet = bytearray(original.replace(old_random, new_random))
        packet = packet.replace(USERNAME_FRAGMENT, b"%04d" % number)
        place = SOURCE if packet[SOURCE : SOURCE + 4] == caller else DESTINATION
        struct.pack_into(">I", packet, place, 0x0A00_0001 + number)
        start = 1_700_000_000 * 10**9 + number * BETWEEN_CALLS_NS
        yield packet_block(start + time, ETHERNET + packet)


def media(outward: bytes, inward: bytes, draw: random.Random) -> Iterator[tuple[int, bytes]]:
    """RTP in both directions, under the headers of these two packets."""
    for count in range(MEDIA_PACKETS):
        stream = count % len(MEDIA_BYTES)
        rtp = struct.pack(">BBHII", 0x80, 96 + stream, count // 4, count * 240, stream + 1)
        packet = bytearray((outward, inward)[count % 2][:PAYLOAD])
        packet += rtp + draw.randbytes(MEDIA_BYTES[stream])
        struct.pack_into(">H", packet, 2, len(packet))
        struct.pack_into(">HH", packet, PAYLOAD - 4, len(packet) - 20, 0)
        yield MEDIA_START_NS + count * BETWEEN_MEDIA_NS, bytes(packet)
