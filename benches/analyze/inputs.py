"""The benchmark's captures: some that `tlsprof run` makes, and larger ones derived from them."""

import heapq
import random
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from calls import calls
from pcapng import DESTINATION, HEADER, PORTS, SOURCE, blocks, set_time, time_of

SCENARIOS = {
    "dense": "--handshakes 20000 --clients 4 --rtt 0",
    "quic": "--handshakes 20000 --clients 4 --rtt 0 --transport quic",
    "bulk": "--handshakes 200 --clients 2 --rtt 2ms --response-bytes 2MB",
    "lossy": "--handshakes 10000 --clients 500 --rtt 200ms --loss 2%",
}
COMMON = "--kx X25519MLKEM768 --sig mldsa65 --seed 1 --spans off"

# Those on which the tools are timed.
TIMED = [*SCENARIOS, "uplink", "dtls"]

UPLINK_SERVERS = 400
UPLINK_NANOSECONDS = 20 * 10**9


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
            elif name == "uplink":
                self.uplink(made)
            elif name == "dtls":
                write(made, calls(), "")
            else:
                self.run(f"{COMMON} {SCENARIOS[name]}", made)
        return made

    def run(self, flags: str, made: Input) -> Input:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            out = Path(scratch) / "run"
            command = [self.tlsprof, "run", *flags.split(), "--out", str(out)]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            (out / "client.pcapng").replace(made.capture)
            (out / "keys.log").replace(made.keys)
        return made

    def uplink(self, made: Input) -> None:
        """Each server is a run of its own, and so has its own chain."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:

            def visit(rank: int) -> Input:
                own = Input(Path(scratch, f"{rank}.pcapng"), Path(scratch, f"{rank}.keys"))
                return self.run(uplink_server(rank), own)

            with ThreadPoolExecutor(4) as pool:
                runs = list(pool.map(visit, range(1, UPLINK_SERVERS + 1)))
            moved = [to_uplink(run, rank) for rank, run in enumerate(runs, 1)]
            keys = "".join(run.keys.read_text() for run in runs)
            write(made, heapq.merge(*moved, key=time_of), keys)


def write(made: Input, packets: Iterator[bytearray], keys: str) -> None:
    with made.capture.open("wb") as out:
        out.write(HEADER)
        out.writelines(packets)
    made.keys.write_text(keys)


def uplink_server(rank: int) -> str:
    """The flags of a run. The server of rank n gets 1/n as many connections as the first."""
    draw = random.Random(rank)
    handshakes = max(2, UPLINK_SERVERS // rank)
    return (
        f"--seed {rank} --spans off --warm-up 0 --handshakes {handshakes}"
        f" --clients {1 + handshakes // 8} --rtt {draw.randint(4, 60)}ms"
        f" --transport {draw.choice(['tcp', 'tcp', 'quic'])}"
        f" --kx {draw.choice(['X25519MLKEM768', 'x25519'])}"
        f" --sig {draw.choice(['p256', 'p256', 'rsa2048', 'mldsa44'])}"
        f" --chain-depth {draw.choice([2, 2, 3])} --loss {draw.choice([0, 0, 0, 0.5])}%"
        f" --response-bytes {round(10 ** draw.uniform(4, 5.9))}"
    )


def to_uplink(run: Input, rank: int) -> list[bytearray]:
    """A run's packets at a time of their own, between a server of its own and one of 50 clients."""
    packets = [block for is_packet, block in blocks(run.capture) if is_packet]
    start = 1_700_000_000 * 10**9 + random.Random(rank).randrange(UPLINK_NANOSECONDS)
    shift, client = start - time_of(packets[0]), packets[0][SOURCE : SOURCE + 4]
    for packet in packets:
        set_time(packet, time_of(packet) + shift)
        for place in (SOURCE, DESTINATION):
            is_client = packet[place : place + 4] == client
            address = 0x0A00_0001 + rank % 50 if is_client else 0xC612_0000 + rank
            struct.pack_into(">I", packet, place, address)
    return packets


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
