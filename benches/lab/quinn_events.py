"""Reads what quinn logged in a lab run, and when each datagram left and arrived.

Both hosts and both captures share one clock. The captures give only times and sizes here: what a
datagram held, and what its sender had just done, comes from quinn.
"""

from __future__ import annotations

import bisect
import re
import subprocess
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

ADDRESSES = {"client": "198.18.0.1", "server": "198.18.0.2"}
SERVER_PORT = "443"
FIRST_PACKET = "send{space=Initial pn=0}: new"
PACKET = r"\{space=(Initial|Handshake) pn=(\d+)\}: "


@dataclass
class Input:
    """A packet that a host handled, or a timer that fired. Times are in milliseconds."""

    handled: float
    # None for a timer.
    datagram: Datagram | None
    # TLS answered it with its next flight, or ended the handshake.
    completes_flight: bool = False
    # For a timer, the datagram from whose departure it ran.
    armed_by: Datagram | None = None
    is_pacer: bool = False


@dataclass(eq=False)
class Datagram:
    sender: str
    port: str
    frame_bytes: int
    left: float
    # None if the link dropped it.
    arrived: float | None
    # Whether it has a CRYPTO or PING frame of the handshake.
    elicits_ack: bool = False
    # What its sender had handled since it was last idle or blocked.
    inputs: list[Input] = field(default_factory=list)


@dataclass
class Connection:
    port: str
    datagrams: list[Datagram]
    # The inputs on which the server wrote its flight, and accepted the client's Finished.
    hello: Input | None = None
    finished: Input | None = None
    # What quinn said of its limits, losses and timers: the time, the host and the message.
    remarks: list[tuple[float, str, str]] = field(default_factory=list)

    def sent_by(self, side: str) -> list[Datagram]:
        return [datagram for datagram in self.datagrams if datagram.sender == side]


def captured(capture: Path) -> list[list[str]]:
    """Each datagram's time, source, ports, size and payload. tshark's answer is kept."""
    table = capture.with_suffix(".tsv")
    if not table.exists():
        fields = ["frame.time_epoch", "ip.src", "udp.port", "frame.len", "udp.payload"]
        command = ["tshark", "-r", str(capture), "-Y", "udp", "-T", "fields"]
        command += [f"-e{name}" for name in fields]
        table.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return [line.split("\t") for line in table.read_text().splitlines()]


def datagrams_of(run: Path) -> list[Datagram]:
    tables = {side: captured(run / f"{side}.pcapng") for side in ADDRESSES}
    datagrams = []
    for sender, receiver in (("client", "server"), ("server", "client")):
        # Of two copies, the first counts.
        arrivals = {row[4]: float(row[0]) * 1e3 for row in reversed(tables[receiver])}
        for time, source, ports, size, payload in tables[sender]:
            if source == ADDRESSES[sender]:
                (port,) = set(ports.split(",")) - {SERVER_PORT}
                left = float(time) * 1e3
                datagrams.append(Datagram(sender, port, int(size), left, arrivals.get(payload)))
    return sorted(datagrams, key=lambda datagram: datagram.left)


def events_of(log: Path) -> list[tuple[float, str]]:
    lines = (line.split(maxsplit=2) for line in log.read_text().splitlines())
    return [(datetime.fromisoformat(time).timestamp() * 1e3, text) for time, _, text in lines]


def connections(folder: Path) -> list[Connection]:
    """The measured connections of the run in `folder`, which came one after another."""
    datagrams = datagrams_of(folder / "run")
    events = {side: events_of(folder / f"{side}.quinn.log") for side in ADDRESSES}
    # A warm-up's last datagrams may be in the capture. Only a ClientHello fills one.
    hellos = [d for d in datagrams if d.sender == "client" and d.frame_bytes > 1200]
    found = []
    for port in dict.fromkeys(hello.port for hello in hellos):
        connection = Connection(port, [d for d in datagrams if d.port == port])
        packets = {side: packets_sent(side, events[side], datagrams, port) for side in ADDRESSES}
        for side in ADDRESSES:
            follow(connection, side, events[side], packets)
        found.append(connection)
    return found


def packets_sent(
    side: str, events: list[tuple[float, str]], datagrams: list[Datagram], port: str
) -> dict[tuple[str, ...], Datagram]:
    """The datagram of each packet, by space and number: the first to leave after it was built."""
    own = [datagram for datagram in datagrams if datagram.sender == side]
    first = next(datagram for datagram in own if datagram.port == port)
    earliest = max(time for time, text in events if time <= first.left and FIRST_PACKET in text)
    packets = {}
    for time, text in events:
        if packet := re.search("send" + PACKET, text):
            place = bisect.bisect_left(own, time, key=lambda datagram: datagram.left)
            # The warm-up's packets come before the capture, and the numbers are used again.
            if place < len(own) and own[place].port == port and time >= earliest:
                packets[packet.groups()] = own[place]
                own[place].elicits_ack |= text[packet.end() :].startswith(("CRYPTO", "PING"))
    return packets


def follow(
    connection: Connection,
    side: str,
    events: list[tuple[float, str]],
    packets: dict[str, dict[tuple[str, ...], Datagram]],
) -> None:
    """Gives each of a host's datagrams the inputs after which it left."""
    unsent = connection.sent_by(side)
    arrivals = [d for d in connection.datagrams if d.sender != side and d.arrived is not None]
    first = min(arrivals, key=lambda datagram: datagram.arrived or 0)
    start = unsent[0].left if side == "client" else first.arrived or 0
    end = connection.sent_by("client")[-1].left
    sent: list[Datagram] = []
    inputs: list[Input] = []
    is_spent = False
    for time, text in events:
        if not start <= time <= end:
            continue
        while unsent and unsent[0].left <= time:
            sent.append(unsent.pop(0))
            sent[-1].inputs, is_spent = inputs, True
        new = None
        if text == "first recv: new":
            new = Input(time, first)
        elif packet := re.search("recv" + PACKET + "new$", text):
            new = Input(time, packets[first.sender][packet.groups()])
        elif re.search("timeout timer=(LossDetection|Pacing)", text):
            new = Input(time, None, armed_by=sent[-1] if sent else None, is_pacer="Pacing" in text)
        elif re.search(r"wrote \d+ Handshake CRYPTO", text):
            inputs[-1].completes_flight = True
            connection.hello = inputs[-1] if side == "server" else connection.hello
        elif text.endswith("established") and side == "server":
            inputs[-1].completes_flight = True
            connection.finished = inputs[-1]
            return
        elif remark := re.search("(blocked by|packets lost|PTO fired|discarding unexp).*", text):
            connection.remarks.append((time, side, remark.group()))
            is_spent = is_spent or remark.group(1) == "blocked by"
            if inputs and not inputs[-1].datagram and not is_spent:
                inputs[-1].armed_by = timer_start(text, sent, packets[side]) or inputs[-1].armed_by
        if new:
            inputs, is_spent = [new] if is_spent else [*inputs, new], False


def timer_start(
    text: str, sent: list[Datagram], packets: dict[tuple[str, ...], Datagram]
) -> Datagram | None:
    """The loss timer runs from the lost packet, and the probe timer from the last in its space
    that elicits an ACK (RFC 9002 §6.1.2 and §6.2.1)."""
    if lost := re.match(r"packets lost: \[(\d+)", text):
        # The event does not name the space.
        named = [own for (_, number), own in packets.items() if number == lost[1] and own in sent]
        return max(named, key=lambda own: (own.arrived is None, own.left), default=None)
    if probe := re.match(r"PTO fired in_flight=[1-9].* space=(\w+)", text):
        in_space = [own for (space, _), own in packets.items() if space == probe[1]]
        return next((own for own in reversed(sent) if own.elicits_ack and own in in_space), None)
    return None
