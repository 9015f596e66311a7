#!/usr/bin/env python3
"""Plants causes in real runs over TCP, drawn at random, and scores what the analyzer makes of each view.

The truth owes nothing to attribution. Each case is built up one impairment at a time, from a
path with delay alone, and a cause costs what its impairment added to the measured latency.
It exits with 1 if any view blames a cause for more than it cost.
"""

from __future__ import annotations

import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lab_runs import Flags, Handshake, Lab, parse_flags, parser, show_flags

CAUSES = ["transmission", "window", "loss", "nagle", "network_queue", "server", "client"]
WIDE_OPEN = "200"

# The captures of each view, and whether the analyzer is given the keys.
VIEWS = {
    "both": (["client.pcapng", "server.pcapng"], True),
    "client": (["client.pcapng"], True),
    "server": (["server.pcapng"], True),
    "client without keys": (["client.pcapng"], False),
    "server without keys": (["server.pcapng"], False),
    "both without keys": (["client.pcapng", "server.pcapng"], False),
}
# What only TCP has.
TCP_FAULTS = [{"drop": "syn-ack"}, {"nagle": "on"}]


@dataclass
class Case:
    base: Flags
    # Each impairment, after the cause that it plants.
    steps: list[tuple[str, Flags]]

    def runs(self) -> list[Flags]:
        runs = [self.base]
        for _, flags in self.steps:
            runs.append(runs[-1] | flags)
        return runs


def draw(dice: random.Random, extra: Flags) -> Case:
    base = {
        "kx": dice.choice(["X25519MLKEM768", "X25519MLKEM768", "x25519", "p384_mlkem768"]),
        "sig": dice.choice(["p256", "rsa2048", "falcon512", "mldsa44", "mldsa65", "mldsa87"]),
        "chain-depth": dice.choice("1223"),
        "rtt": f"{dice.choice([12, 25, 40, 60, 90, 150])}ms",
        "initcwnd": WIDE_OPEN,
        "client-initcwnd": "10",
    }
    is_quic = extra.get("transport") == "quic"
    if is_quic:
        del base["client-initcwnd"]
    packet = dice.choice(["client:1", "client:2", *(f"server:{n}" for n in range(1, 12))])
    faults = [
        ("loss", {"drop": packet}),
        ("loss", {"drop": packet}),
        ("loss", {"drop": f"{packet}+server:{dice.randint(1, 12)}"}),
        ("loss", {"drop": "syn-ack"}),
        ("network_queue", {"hold": f"{packet}@{dice.choice([5, 10])}ms"}),
        ("network_queue", {"duplicate": packet}),
        ("nagle", {"nagle": "on"}),
        ("server", {"server-delay": f"{dice.choice([10, 35, 80, 250])}ms"}),
    ]
    faults = [fault for fault in faults if not (is_quic and fault[1] in TCP_FAULTS)]
    steps = [("window", {"initcwnd": dice.choice(["3", "4", "10", "10", "10", "20"])})]
    if dice.random() < 0.25:
        steps.insert(0, ("transmission", {"bandwidth": dice.choice(["1mbit", "3mbit", "20mbit"])}))
    if dice.random() < 0.85:
        steps.append(dice.choice(faults))
    return Case(base | extra, steps)


def truth(lab: Lab, case: Case) -> dict[str, float]:
    """The most that each cause can fairly be charged, in milliseconds."""
    latencies = [fastest(lab, flags, "client")["latency_us"] / 1e3 for flags in case.runs()]
    costs = dict.fromkeys(CAUSES, 0.0)
    for (cause, _), before, after in zip(case.steps, latencies, latencies[1:], strict=False):
        costs[cause] += max(0.0, after - before)
    # Either host may have had all the time that the two round trips leave over.
    return costs | {"computing": latencies[0] - 2 * float(case.base["rtt"].removesuffix("ms"))}


def verdict(handshake: Handshake, costs: dict[str, float]) -> tuple[str, str]:
    found = {c: handshake["causes_us"][c] / 1e3 for c in [*CAUSES, "unattributed"]}
    tolerance = max(3.0, 0.02 * handshake["latency_us"] / 1e3)
    slack = {
        c: tolerance + (costs["computing"] if c in ("server", "client") else 0) for c in CAUSES
    }
    # On a slow link, a stall is a whole round trip, with the bytes that crossed meanwhile.
    for stall in ("window", "nagle"):
        if costs[stall] > tolerance:
            moved = min(max(0.0, found[stall] - costs[stall]), costs["transmission"])
            found[stall] -= moved
            found["transmission"] += moved
    details = ", ".join(
        f"{c} {found[c]:.1f} for {costs.get(c, 0):.1f}"
        for c in found
        if abs(found[c] - costs.get(c, 0)) > slack.get(c, tolerance)
    )
    if any(found[c] > costs[c] + slack[c] for c in CAUSES):
        return "wrong", details
    return "undecided" if details else "right", details


def analyze(lab: Lab, folder: Path, view: str) -> list[Handshake]:
    (first, *peers), has_keys = VIEWS[view]
    options = [f"--peer={folder / peer}" for peer in peers]
    options += [f"--keylog={folder / 'keys.log'}"] if has_keys else []
    return lab.rows("analyze", folder / first, *options)


def fastest(lab: Lab, flags: Flags, view: str) -> Handshake:
    """The handshake that the rest of the machine disturbed least."""
    return min(analyze(lab, lab.folder(flags), view), key=lambda row: row["latency_us"])


def print_tally(tally: Counter[tuple[str, str]]) -> None:
    print("\n| View | Right | Undecided | Wrong |\n| --- | ---: | ---: | ---: |")
    for view in VIEWS:
        counts = (str(tally[view, grade]) for grade in ("right", "undecided", "wrong"))
        print(f"| {view} | {' | '.join(counts)} |")


def score(lab: Lab, cases: list[Case]) -> bool:
    lab.perform(flags for case in cases for flags in case.runs())
    tally: Counter[tuple[str, str]] = Counter()
    for case in cases:
        costs, flags = truth(lab, case), case.runs()[-1]
        verdicts = {view: verdict(fastest(lab, flags, view), costs) for view in VIEWS}
        tally.update((view, grade) for view, (grade, _) in verdicts.items())
        if misses := [f"  {view}, {g}: {why}" for view, (g, why) in verdicts.items() if why]:
            print(show_flags(flags), *misses, sep="\n")
    print_tally(tally)
    lab.note_lateness()
    return not any(tally[view, "wrong"] for view in VIEWS)


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--cases", type=int, default=50)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--also", default="", help="keys for every run, such as congestion=bbr")
    arguments.set_defaults(handshakes=3)
    options = arguments.parse_args()
    if "quic" in options.also:
        arguments.error("planted_quic.py scores QUIC")
    dice = random.Random(options.seed)
    cases = [draw(dice, parse_flags(options.also)) for _ in range(options.cases)]
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(options.bin, options.keep or Path(scratch), options.handshakes, options.jobs)
        return 0 if score(lab, cases) else 1


if __name__ == "__main__":
    sys.exit(main())
