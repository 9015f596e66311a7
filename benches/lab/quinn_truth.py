"""The true cost of each cause in a lab handshake over QUIC, from quinn's events.

The critical path leads back from the Finished that the server accepted: each datagram left after
the input that quinn had just handled. Some time fairly belongs to either of two causes, such as a
host's time for an ACK during a stall, so each cost is an interval.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from quinn_events import Connection, Datagram, Input

Bounds = dict[str, tuple[float, float]]
HOSTS = ("server", "client")
# Less than this is rounding.
LEAST_WAIT_MS = 0.01
# When an ACK frees a sender within this of the moment at which a slow link runs dry, the critical
# path may run through the ACK or through the link, and either account is true.
NEARLY_IDLE_MS = 1.0


@dataclass
class Link:
    rtt_ms: float
    bits_per_second: float | None
    # The link counts as busy until so long after its last datagram.
    slack_ms: float = 0


@dataclass
class Step:
    start: float
    end: float
    # A host, `transmission`, `network_queue`, or `wait` for the path's delay and for timers.
    kind: str
    # Part of a round trip for ACKs, and so also a part of that wait.
    is_feedback: bool = False
    is_loss_timer: bool = False


def bottleneck(connection: Connection, datagram: Datagram, link: Link) -> tuple[Datagram, float]:
    """The datagram since which the link was busy, and when `datagram` had passed it."""
    first, free = datagram, -math.inf
    for other in connection.sent_by(datagram.sender):
        if other.arrived is not None and other.left <= datagram.left:
            if other.left >= free + link.slack_ms:
                first = other
            free = max(free, other.left)
            if link.bits_per_second:
                free += other.frame_bytes * 8e3 / link.bits_per_second
    return first, free


def arrival(cause: Input) -> float:
    return cause.datagram.arrived or 0 if cause.datagram else cause.handled


def releaser(inputs: list[Input]) -> Input:
    """Of inputs that a host handled in one go, the first stands for all, unless TLS needed one."""
    needed = [own for own in inputs if own.completes_flight]
    # A host that wakes late finds a timer due as well as the datagrams that it has kept waiting.
    just_read = [own for own in inputs if own.datagram and own.handled > inputs[-1].handled - 1]
    inputs = just_read or inputs
    together = [own for own in inputs if own.handled >= arrival(inputs[-1])]
    return (needed or together)[0]


def occupied_by(connection: Connection, sent: Datagram, cause: Input) -> Datagram | None:
    """The answer to an earlier input, if the host was still at work on it when `cause` came."""
    earlier = [own for own in connection.sent_by(sent.sender) if own.left < sent.left]
    before = next((own for own in reversed(earlier) if own.inputs is not sent.inputs), None)
    return before if before and before.left > arrival(cause) + NEARLY_IDLE_MS else None


def critical_path(link: Link, connection: Connection, end: str) -> list[Step]:
    """The steps back from the moment at which the Finished passed the capture at `end`."""
    assert connection.finished and connection.finished.datagram, "the handshake did not end"
    cause, sent = connection.finished, connection.finished.datagram
    steps: list[Step] = []
    if end == "server":
        sent, steps = transit(link, connection, cause)
    first_transit = 0
    while sent.inputs:
        cause = releaser(sent.inputs)
        if not cause.completes_flight and (before := occupied_by(connection, sent, cause)):
            steps.append(Step(before.left, sent.left, sent.sender, is_feedback=True))
            sent = before
            continue
        steps.append(Step(arrival(cause), sent.left, sent.sender, not cause.completes_flight))
        if cause.datagram:
            sent, more = transit(link, connection, cause)
            steps += more
            first_transit = len(steps) - 1
        else:
            assert cause.armed_by, "a timer fired before its host had sent anything"
            sent = cause.armed_by
            steps.append(Step(sent.left, cause.handled, "wait", is_loss_timer=not cause.is_pacer))
    assert sent.sender == "client", "the server sent a datagram without a reason"
    steps.append(Step(connection.datagrams[0].left, sent.left, "client"))
    if end == "server":
        # What the client did before its first transit shows at the server that much later.
        del steps[first_transit]
        for step in steps[first_transit:]:
            step.start += link.rtt_ms / 2
            step.end += link.rtt_ms / 2
    return steps


def transit(link: Link, connection: Connection, cause: Input) -> tuple[Datagram, list[Step]]:
    """The steps back from an arrival, to the departure of the datagram that made the link busy."""
    assert cause.datagram
    sent, passed = bottleneck(connection, cause.datagram, link)
    due, unhindered = passed + link.rtt_ms / 2, sent.left + link.rtt_ms / 2
    return sent, [
        Step(due, arrival(cause), "network_queue"),
        Step(unhindered, due, "transmission", is_feedback=not cause.completes_flight),
        Step(sent.left, unhindered, "wait"),
    ]


def busy_time(connection: Connection, side: str, stop: float) -> float:
    """All the time that a host took to answer its inputs, on the critical path or off it."""
    total, last = 0.0, connection.datagrams[0].left
    for sent in connection.sent_by(side):
        if sent.left <= stop:
            since = max(last, arrival(releaser(sent.inputs))) if sent.inputs else last
            total, last = total + sent.left - since, sent.left
    return total


@dataclass
class Account:
    """A critical path's time by kind, within what one end's capture counts as the latency."""

    latency: float
    certain: dict[str, float]
    feedback: dict[str, float]
    busy: dict[str, float]
    # The waits beyond the one round trip that every handshake needs.
    waits: float
    # How long the server had to wait for the whole ClientHello.
    hello_delay: float
    # The part of the waits that loss detection timers took.
    timers: float

    @classmethod
    def of(cls, connection: Connection, link: Link, end: str) -> Account:
        steps = critical_path(link, connection, end)
        start, stop = connection.datagrams[0].left, steps[0].end
        soonest = start + link.rtt_ms / 2
        if end == "server":
            start = soonest = min(d.arrived for d in connection.sent_by("client") if d.arrived)
        certain: dict[str, float] = defaultdict(float)
        feedback: dict[str, float] = defaultdict(float)
        for step in steps:
            time = max(0.0, step.end - max(step.start, start))
            (feedback if step.is_feedback else certain)[step.kind] += time
        busy = {host: busy_time(connection, host, stop) for host in HOSTS}
        waits = max(0.0, certain["wait"] - link.rtt_ms)
        assert connection.hello
        hello_delay = arrival(connection.hello) - soonest
        timers = sum(step.end - step.start for step in steps if step.is_loss_timer)
        return cls(stop - start, certain, feedback, busy, waits, hello_delay, timers)

    def total(self, kind: str) -> float:
        return self.certain[kind] + self.feedback[kind]

    def longest_waits(self) -> float:
        return self.waits + sum(self.feedback.values()) if self.waits > LEAST_WAIT_MS else 0

    def bounds(self, link: Link) -> Bounds:
        """For a handshake that met no fault, in which only a limit makes a sender wait."""
        kinds = [*HOSTS, "transmission", "network_queue"]
        bounds = {kind: (self.certain[kind], self.total(kind)) for kind in kinds}
        # Without a loss, a probe timer fires only because it ran while a host was busy.
        for host in HOSTS:
            low, high = bounds[host]
            bounds[host] = (low, max(high, min(self.busy[host], high + self.timers)))
        return bounds | {
            "propagation": (link.rtt_ms, link.rtt_ms),
            "window": (max(0.0, self.waits - self.timers), self.longest_waits()),
            "loss": (0, 0),
            "nagle": (0, 0),
        }

    def bounds_beside(self, spared: Account, fault: str, link: Link) -> Bounds:
        """`spared` is a handshake that the fault left alone. It shows the stalls that would have
        happened anyway, and the waits beyond those are the fault's."""
        bounds, usual = self.bounds(link), spared.bounds(link)
        bounds["transmission"] = hull([bounds["transmission"], usual["transmission"]])
        # Work that the fault's wait hid would have delayed the handshake without the fault.
        hidden = {host: max(0.0, self.busy[host] - self.total(host)) for host in HOSTS}
        for host in HOSTS:
            bounds[host] = (self.certain[host], self.total(host) + hidden[host])
        host_feedback = sum(self.feedback[host] for host in HOSTS)
        on_link = self.total("transmission") - spared.total("transmission")
        least = self.waits - spared.longest_waits() + min(0.0, on_link) - sum(hidden.values())
        most = self.waits - spared.waits + max(0.0, on_link)
        # A hello that came late may have brought the credit that spared the server its stall.
        hello_delay = max(0.0, self.hello_delay - spared.hello_delay)
        direct = bounds[fault][0]
        bounds[fault] = (
            # A path through the fault may be no longer than another that it left alone.
            min(direct + max(0.0, least), max(0.0, self.latency - spared.latency)),
            max(direct + max(0.0, most), hello_delay) + host_feedback,
        )
        longest = spared.waits + spared.feedback["transmission"] + host_feedback
        bounds["window"] = (
            max(0.0, min(spared.waits, self.waits - hello_delay)),
            min(self.longest_waits(), longest) if spared.longest_waits() else 0,
        )
        return bounds


def hull(intervals: list[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def truth(connections: list[Connection], link: Link, fault: str | None, end: str) -> Bounds:
    """The first connection's costs, where `fault` is the cause that was planted in it alone."""
    slacks = (-NEARLY_IDLE_MS, 0, NEARLY_IDLE_MS) if link.bits_per_second else (0,)
    each = [costs(connections, replace(link, slack_ms=slack), fault, end) for slack in slacks]
    return {cause: hull([bounds[cause] for bounds in each]) for cause in each[0]}


def costs(connections: list[Connection], link: Link, fault: str | None, end: str) -> Bounds:
    own, *spared = (Account.of(connection, link, end) for connection in connections)
    if fault is None:
        return own.bounds(link)
    each = [own.bounds_beside(other, fault, link) for other in spared]
    return {cause: hull([bounds[cause] for bounds in each]) for cause in each[0]}
