"""The benchmark's captures: four that `tlsprof run` makes, and larger ones derived from them."""

import random
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SCENARIOS = {
    "dense": "--handshakes 20000 --clients 4 --rtt 0",
    "quic": "--handshakes 20000 --clients 4 --rtt 0 --transport quic",
    "bulk": "--handshakes 200 --clients 2 --rtt 2ms --response-bytes 2MB",
    "lossy": "--handshakes 10000 --clients 500 --rtt 200ms --loss 2%",
}
COMMON = "--kx X25519MLKEM768 --sig mldsa65 --seed 1 --spans off"

PACKET_BLOCK = 6
# Offsets in a pcapng Enhanced Packet Block that holds Ethernet, IPv4 and TCP.
TIME, SOURCE, DESTINATION, PORTS = 12, 28 + 26, 28 + 30, 28 + 34


@dataclass(frozen=True)
class Input:
    capture: Path
    keys: Path


class Inputs:
    """Makes each input once, and keeps it in `folder`."""

    def __init__(self, tlsprof: str, folder: Path) -> None:
        self.tlsprof = tlsprof
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str) -> Input:
        made = Input(self.folder / f"{name}.pcapng", self.folder / f"{name}.keys")
        # The key log is written last, so an interrupted input is made again.
        if not (made.capture.exists() and made.keys.exists()):
            print(f"Making {made.capture}", file=sys.stderr)
            if name == "tenfold":
                repeat(self.get("dense"), made, 10)
            else:
                self.run(name, made)
        return made

    def run(self, name: str, made: Input) -> None:
        out = self.folder / f"{name}.run"
        shutil.rmtree(out, ignore_errors=True)
        flags = f"{COMMON} {SCENARIOS[name]}".split()
        command = [self.tlsprof, "run", *flags, "--out", str(out)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        (out / "client.pcapng").replace(made.capture)
        (out / "keys.log").replace(made.keys)
        shutil.rmtree(out)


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


def repeat(original: Input, made: Input, copies: int) -> None:
    """Copies follow each other without a pause, each between other addresses."""
    times = [time_of(block) for is_packet, block in blocks(original.capture) if is_packet]
    with made.capture.open("wb") as out:
        for copy in range(copies):
            for is_packet, block in blocks(original.capture):
                if is_packet:
                    set_time(block, time_of(block) + copy * (times[-1] - times[0] + 1))
                    block[SOURCE + 2] ^= copy
                    block[DESTINATION + 2] ^= copy
                if is_packet or copy == 0:
                    out.write(block)
    # The copies share their secrets, so unused entries bring the key log to its due size.
    entries = [line.split() for line in original.keys.read_text().splitlines()]
    masks = [0, *(random.Random(copy).getrandbits(256) for copy in range(1, copies))]
    with made.keys.open("w") as keys:
        for mask in masks:
            keys.writelines(f"{e[0]} {int(e[1], 16) ^ mask:064x} {e[2]}\n" for e in entries)


def flood(original: Input, connections: int, packets_each: int) -> Iterator[bytearray]:
    """A capture of the first packets of one real connection, from a new client every 10 µs."""
    packets: list[bytearray] = []
    for is_packet, block in blocks(original.capture):
        if not is_packet:
            yield block
        elif not packets or ports(block) == ports(packets[0]):
            packets.append(block)
        if len(packets) == packets_each:
            break
    client, start = packets[0][SOURCE : SOURCE + 4], time_of(packets[0])
    places = [SOURCE if p[SOURCE : SOURCE + 4] == client else DESTINATION for p in packets]
    for number in range(connections):
        for step, (packet, place) in enumerate(zip(packets, places, strict=True)):
            set_time(packet, start + number * 10_000 + step * 1000)
            struct.pack_into(">I", packet, place, 0x6440_0000 + number)
            yield packet


def ports(packet: bytearray) -> set[int]:
    return set(struct.unpack_from(">HH", packet, PORTS))
