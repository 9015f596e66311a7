"""The true cost of each cause in a lab handshake over QUIC, from quinn's events.

The critical path leads back from the Finished that the server accepted: each datagram left after
the input that quinn had just handled. Some time fairly belongs to either of two causes, such as a
host's time for an ACK during a stall, so each cost is an interval.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from quinn_events import Connection, Datagram, Input

Bounds = dict[str, tuple[float, float]]
HOSTS = ("server", "client")


@dataclass
class Link:
    rtt_ms: float
    bits_per_second: float | None


@dataclass
class Step:
    start: float
    end: float
    # A host, `transmission`, `network_queue`, or `wait` for the path's delay and for timers.
    kind: str
    # Part of a round trip for ACKs, and so also a part of that wait.
    is_feedback: bool = False


def bottleneck(connection: Connection, datagram: Datagram, link: Link) -> tuple[Datagram, float]:
    """The datagram since which the link was busy, and when `datagram` had passed it."""
    first, free = datagram, 0.0
    for other in connection.sent_by(datagram.sender):
        if other.arrived is not None and other.left <= datagram.left:
            if other.left >= free:
                first, free = other, other.left
            if link.bits_per_second:
                free += other.frame_bytes * 8e3 / link.bits_per_second
    return first, free


def arrival(cause: Input) -> float:
    return cause.datagram.arrived or 0 if cause.datagram else cause.handled


def releaser(inputs: list[Input]) -> Input:
    """Of inputs that a host handled in one go, the first stands for all, unless TLS needed one."""
    needed = [own for own in inputs if own.completes_flight]
    together = [own for own in inputs if own.handled >= arrival(inputs[-1])]
    return (needed or together)[0]


def critical_path(connection: Connection, link: Link) -> Iterator[Step]:
    """The steps from the Finished's arrival back to the client's first datagram."""
    cause, side = connection.finished, "server"
    assert cause, f"the server never accepted a Finished from port {connection.port}"
    while True:
        if cause.datagram:
            is_feedback = not cause.completes_flight
            sent, passed = bottleneck(connection, cause.datagram, link)
            due = passed + link.rtt_ms / 2
            yield Step(due, arrival(cause), "network_queue")
            # In this order, a capture that begins with an arrival keeps the later transmission.
            yield Step(sent.left + link.rtt_ms / 2, due, "transmission", is_feedback)
            yield Step(sent.left, sent.left + link.rtt_ms / 2, "wait")
        else:
            assert cause.armed_by, "a timer fired before its host had sent anything"
            sent = cause.armed_by
            yield Step(sent.left, cause.handled, "wait")
        side = sent.sender
        if not sent.inputs:
            assert side == "client", "the server sent a datagram without a reason"
            yield Step(connection.datagrams[0].left, sent.left, side)
            return
        cause = releaser(sent.inputs)
        yield Step(arrival(cause), sent.left, side, is_feedback=not cause.completes_flight)


@dataclass
class Account:
    """A critical path's time by kind, within what one end's capture counts as the latency."""

    latency: float
    certain: dict[str, float]
    feedback: dict[str, float]
    # The waits beyond the one round trip that every handshake needs.
    waits: float
    # How much later than it could have, the server had the whole ClientHello.
    hello_delay: float

    @classmethod
    def of(cls, connection: Connection, link: Link, end: str) -> Account:
        steps = list(critical_path(connection, link))
        assert connection.hello and connection.finished and connection.finished.datagram
        if end == "client":
            start, stop = connection.datagrams[0].left, connection.finished.datagram.left
        else:
            arrivals = (own.arrived for own in connection.sent_by("client") if own.arrived)
            start, stop = min(arrivals), arrival(connection.finished)
        certain: dict[str, float] = defaultdict(float)
        feedback: dict[str, float] = defaultdict(float)
        for step in steps:
            time = max(0.0, min(step.end, stop) - max(step.start, start))
            (feedback if step.is_feedback else certain)[step.kind] += time
        soonest = start + (link.rtt_ms / 2 if end == "client" else 0)
        waits = max(0.0, certain["wait"] - link.rtt_ms)
        return cls(stop - start, certain, feedback, waits, arrival(connection.hello) - soonest)

    def total(self, kind: str) -> float:
        return self.certain[kind] + self.feedback[kind]

    def bounds(self, link: Link) -> Bounds:
        """For a handshake that met no fault, in which only a limit makes a sender wait."""
        kinds = [*HOSTS, "transmission", "network_queue"]
        return {kind: (self.certain[kind], self.total(kind)) for kind in kinds} | {
            "propagation": (link.rtt_ms, link.rtt_ms),
            "window": (self.waits, self.waits + sum(self.feedback.values())),
            "loss": (0, 0),
            "nagle": (0, 0),
        }

    def bounds_beside(self, spared: Account, fault: str, link: Link) -> Bounds:
        """`spared` is a handshake that the fault left alone. It shows the stalls that would have
        happened anyway, and the waits beyond those are the fault's."""
        bounds, usual = self.bounds(link), spared.bounds(link)
        bounds["transmission"] = hull([bounds["transmission"], usual["transmission"]])
        host_feedback = sum(self.feedback[host] for host in HOSTS)
        on_link = self.total("transmission") - spared.total("transmission")
        more = self.waits - spared.waits
        # A hello that came late may have brought the credit that spared the server its stall.
        hello_delay = self.hello_delay - spared.hello_delay
        least = max(0.0, more + min(0.0, on_link) - sum(spared.feedback.values()))
        most = max(more + max(0.0, on_link), hello_delay - bounds[fault][0], 0.0) + host_feedback
        bounds[fault] = (bounds[fault][0] + least, bounds[fault][1] + most)
        bounds["window"] = (
            max(0.0, min(spared.waits, self.waits - max(0.0, hello_delay))),
            min(bounds["window"][1], usual["window"][1] + host_feedback),
        )
        return bounds


def hull(intervals: list[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def truth(connections: list[Connection], link: Link, fault: str | None, end: str) -> Bounds:
    """The first connection's costs, where `fault` is the cause that was planted in it alone."""
    own, *spared = (Account.of(connection, link, end) for connection in connections)
    if fault is None:
        return own.bounds(link)
    each = [own.bounds_beside(other, fault, link) for other in spared]
    return {cause: hull([bounds[cause] for bounds in each]) for cause in each[0]}
