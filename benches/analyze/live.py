"""Replays a capture onto a private link, and counts what a program that listens there misses."""

import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SENDING, LISTENING = "send", "listen"
# As root of a user namespace, tcpdump would try to become another user, and fail.
PRIVATE = ["unshare", "--net", "--map-user=1000", "--map-group=1000", "--keep-caps"]
LINK = [
    f"ip link add {SENDING} type veth peer name {LISTENING}",
    *(f"ip link set {end} addrgenmode none" for end in (SENDING, LISTENING)),
    *(f"ip link set {end} up" for end in (SENDING, LISTENING)),
]
# Time for the kernel to hand over its last block, and for the listener to empty its buffer.
DRAIN_SECONDS = 1.2


@dataclass(frozen=True)
class Replay:
    """The rate is what the sender reached, which may be less than was asked."""

    packets_per_second: float
    dropped: int


def replay(listener: list[str], capture: Path, packets: int, rate: int, output: Path) -> Replay:
    """Runs this file in a network namespace of its own."""
    arguments = [str(argument) for argument in (capture, packets, rate, output)]
    command = [*PRIVATE, sys.executable, __file__, *arguments, *listener]
    reached, dropped = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return Replay(float(reached), int(dropped))


def in_namespace(capture: str, packets: str, rate: str, output: str, *listener: str) -> None:
    for step in LINK:
        subprocess.run(step.split(), check=True)
    flags = [f"--intf1={SENDING}", f"--pps={rate}", "--pps-multi=32", f"--limit={packets}"]
    # From memory, and between other addresses each time that the capture begins again.
    loop = ["--preload-pcap", "--loop=0", "--unique-ip", "--no-flow-stats"]
    sender = ["tcpreplay", *flags, *loop, capture]
    with (
        Path(output).open("wb") as out,
        subprocess.Popen(listener, stdout=out, stderr=subprocess.PIPE, text=True) as child,
    ):
        try:
            # Both listeners name the interface once they are ready.
            said = child.stderr.readline() if child.stderr else ""
            if f"on {LISTENING}" not in said:
                raise SystemExit(f"{listener[0]} cannot capture in a user namespace: {said}")
            sent = subprocess.run(sender, capture_output=True, text=True, check=True).stdout
            time.sleep(DRAIN_SECONDS)
        finally:
            child.send_signal(signal.SIGINT)
        said = child.communicate()[1]
    counts = re.findall(r"(\d+) packets? dropped by kernel|Captured .* dropped (\d+)", said)
    if not counts:
        raise SystemExit(f"{listener[0]} gave no count of dropped packets:\n{said}")
    print(re.findall(r"([\d.]+) pps", sent)[-1], "".join(counts[-1]))


if __name__ == "__main__":
    in_namespace(*sys.argv[1:])
