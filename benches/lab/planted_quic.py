#!/usr/bin/env python3
"""Plants causes in real runs of quinn, drawn at random, and scores each view. Needs tshark.

The truth comes from quinn's own events in the run that is scored. A fault meets only the run's
first handshake, and the analyzer sees that handshake alone. Each case has a folder, named by its
seed, whose truth.txt gives the truth and each view's answer. It exits with 1 if a view is wrong in
more than one case of 60, or both ends with keys are right in fewer than 57.
"""

from __future__ import annotations

import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab_runs import Flags, Handshake, Lab, parse_flags, parser, show_flags
from planted_causes import VIEWS, analyze, draw, print_tally
from quinn_events import Connection, connections
from quinn_truth import Account, Bounds, Link, truth

ATTEMPTS = 4
FAULTS = {"drop": "loss", "hold": "network_queue", "duplicate": "network_queue"}


def perform(lab: Lab, folder: Path, flags: Flags) -> None:
    """Leaves the whole run in `run`, and the first handshake's packets and keys beside it."""
    if (folder / "settings.txt").exists():
        return
    once = {"fault-every": str(lab.handshakes)} if FAULTS.keys() & flags else {}
    events = {"TLSPROF_QUINN_EVENTS": str(folder.resolve())}
    # A late emulator adds delays that the case did not plant, so such a run is made again.
    for _ in range(ATTEMPTS):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if lab.perform_in(folder / "run", flags | once, events):
            break
    else:
        lab.late_runs.append(folder.name)
    first = f"udp.port == {connections(folder)[0].port}"
    for name in ("client.pcapng", "server.pcapng"):
        command = ["tshark", "-r", f"{folder}/run/{name}", "-Y", first, "-w", f"{folder}/{name}"]
        subprocess.run(command, capture_output=True, check=True)
    (folder / "keys.log").write_bytes((folder / "run/keys.log").read_bytes())
    (folder / "settings.txt").write_text(show_flags(flags) + "\n")


def link_of(flags: Flags) -> Link:
    rate = flags.get("bandwidth")
    bits_per_second = float(rate.removesuffix("mbit")) * 1e6 if rate else None
    return Link(float(flags["rtt"].removesuffix("ms")), bits_per_second)


def verdict(rows: list[Handshake], bounds: Bounds, latency: float) -> tuple[str, str]:
    if len(rows) != 1:
        return "wrong", f"{len(rows)} handshakes"
    if rows[0]["causes_us"] is None:
        return "wrong" if rows[0]["outcome"] == "failed" else "undecided", rows[0]["outcome"]
    found = {cause: time / 1e3 for cause, time in rows[0]["causes_us"].items()}
    tolerance = max(3.0, 0.02 * latency)
    over = [cause for cause, (_, most) in bounds.items() if found[cause] > most + tolerance]
    under = [cause for cause, (least, _) in bounds.items() if found[cause] < least - tolerance]
    marks = dict.fromkeys(over, " (too much)") | dict.fromkeys(under, " (too little)")
    shown = [cause for cause, time in found.items() if time >= 0.05 or cause in marks]
    answer = ", ".join(f"{cause} {found[cause]:.1f}{marks.get(cause, '')}" for cause in shown)
    if over:
        return "wrong", answer
    return "undecided" if under or found["unattributed"] > tolerance else "right", answer


def remarks(connection: Connection) -> list[str]:
    """What quinn said, without repetitions."""
    lines = []
    last: dict[str, str] = {}
    for time, side, text in sorted(connection.remarks):
        if last.get(side) != text:
            lines.append(f"  {time - connection.datagrams[0].left:7.1f} {side}: {text}")
        last[side] = text
    return lines


def export(folder: Path, fixtures: Path, truths: dict[str, Bounds], grades: dict[str, str]) -> None:
    """Writes the case as `tests/attribution/quinn.rs` reads it."""
    for name in ("client.pcapng", "server.pcapng"):
        shutil.copyfile(folder / name, fixtures / f"{folder.name}.{name}")
    shutil.copyfile(folder / "keys.log", fixtures / f"{folder.name}.keys")
    record: dict[str, object] = {
        "settings": (folder / "settings.txt").read_text().strip(),
        "causes_ms": {
            end: {cause: [round(low, 2), round(high, 2)] for cause, (low, high) in bounds.items()}
            for end, bounds in truths.items()
        },
    }
    for grade in ("undecided", "wrong"):
        record[grade] = [view for view in grades if grades[view] == grade]
    (fixtures / f"{folder.name}.truth.json").write_text(json.dumps(record) + "\n")


def score(lab: Lab, folder: Path, fixtures: Path | None) -> dict[str, tuple[str, str]]:
    flags = parse_flags((folder / "settings.txt").read_text())
    link, found = link_of(flags), connections(folder)
    fault = next((cause for key, cause in FAULTS.items() if key in flags), None)
    truths = {end: truth(found, link, fault, end) for end in ("client", "server")}
    lines, verdicts = [show_flags(flags)], {}
    for end, bounds in truths.items():
        latency = Account.of(found[0], link, end).latency
        costs = (f"{c} {low:.1f}..{high:.1f}" for c, (low, high) in bounds.items() if high >= 0.05)
        lines.append(f"\nTruth at the {end}, of {latency:.1f} ms: {', '.join(costs)}")
        for view, (captures, _) in VIEWS.items():
            if captures[0].startswith(end):
                verdicts[view] = verdict(analyze(lab, folder, view), bounds, latency)
                lines.append(f"  {view}, {': '.join(verdicts[view])}")
    for number, connection in enumerate(found[:2] if fault else found[:1]):
        which = "a handshake that the fault spared" if number else "this handshake"
        lines += [f"\nquinn's remarks on {which}:", *remarks(connection)]
    (folder / "truth.txt").write_text("\n".join(lines) + "\n")
    if fixtures:
        export(folder, fixtures, truths, {view: grade for view, (grade, _) in verdicts.items()})
    return verdicts


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--cases", type=int, default=60)
    arguments.add_argument("--seed", type=int, default=1, help="of the first case")
    arguments.add_argument("--rescore", type=Path, nargs="+", help="score these cases' folders")
    arguments.add_argument("--export", type=Path, help="also write each case here, as a fixture")
    arguments.set_defaults(handshakes=3, jobs=1)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(options.bin, options.keep or Path(scratch), options.handshakes, options.jobs)

        def case(seed: int) -> Path:
            flags = draw(random.Random(seed), {"transport": "quic"}).runs()[-1]
            perform(lab, lab.root / str(seed), flags)
            return lab.root / str(seed)

        with ThreadPoolExecutor(options.jobs) as pool:
            seeds = range(options.seed, options.seed + options.cases)
            folders = options.rescore or list(pool.map(case, seeds))
        tally: Counter[tuple[str, str]] = Counter()
        for folder in folders:
            verdicts = score(lab, folder, options.export)
            tally.update((view, grade) for view, (grade, _) in verdicts.items())
            misses = [f"  {v}, {g}: {why}" for v, (g, why) in verdicts.items() if g != "right"]
            if misses:
                settings = (folder / "settings.txt").read_text().strip()
                print(f"{folder.name}: {settings}", *misses, sep="\n")
    print_tally(tally)
    lab.note_lateness()
    most_wrong = max(tally[view, "wrong"] for view in VIEWS)
    is_met = 60 * most_wrong <= len(folders) and 60 * tally["both", "right"] >= 57 * len(folders)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
