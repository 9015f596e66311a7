#!/usr/bin/env python3
"""Sets the tail that is predicted from a clean capture beside real runs on a lossy path.

`whatif` sees only the client's capture of a few P-256 handshakes without loss, and `chain` only the
certificate file. A percentile is within if it is within 10% of the real one. Next to a step in the
distribution, the real percentiles two points either way count too. It exits with 1 on any miss.
"""

from __future__ import annotations

import json
import math
import statistics
import sys
from dataclasses import dataclass

from lab_runs import Flags, Handshake, Lab, parse_flags, parser, run_parts, show_flags

PERCENTILES = (50, 75, 90, 95)
TOLERANCE = 0.10
POINTS_EITHER_WAY = 2
# Hosts that take longer than this at the median were waiting for a CPU, and their run is no truth.
LONGEST_HOST_TIME_US = 10_000

# An open loop at a low rate, so that the handshakes do not queue behind each other.
CLEAN = parse_flags("spans=off arrival-rate=10 handshakes=20")
LOSSY = parse_flags("spans=off arrival-rate=20")
# The keys of a run that `whatif` takes as its change, and `chain` as its path.
CHANGES = ("sig", "loss", "client-loss", "server-loss")
PATH = ("rtt", "bandwidth", "transport", "loss", "client-loss", "server-loss")


def grid(*lists: list[str]) -> list[str]:
    """Every combination of one entry from each list."""
    runs = [""]
    for entries in lists:
        runs = [f"{run} {entry}" for run in runs for entry in entries]
    return runs


@dataclass
class Part:
    runs: list[str]
    # Whose capture is predicted from, and measured.
    end: str = "client"
    to_last_byte: bool = False
    from_file: bool = False
    # The capture has the same loss as the run, so `whatif` measures its rate and is given none.
    from_lossy_capture: bool = False
    # The share of `--handshakes` in each run.
    share: float = 1


TRANSPORTS = ["transport=tcp", "transport=quic"]
RANDOM = grid(
    ["rtt=80ms"],
    TRANSPORTS,
    ["sig=p256", "sig=mldsa44", "sig=mldsa65"],
    ["loss=1%", "loss=3%", "loss=10%"],
)
HARDEST = [run for run in RANDOM if "mldsa65 loss=10%" in run]
# An underscore stands for a space.
UNEVEN = ["loss=gemodel_2%_40%", "server-loss=8%", "client-loss=state_4%_50% server-loss=1%"]
PARTS = {
    "random": Part(RANDOM),
    "chain": Part([run for run in RANDOM if "10%" in run], from_file=True),
    "server": Part(HARDEST, end="server"),
    "own-rate": Part([run for run in HARDEST if "tcp" in run], from_lossy_capture=True),
    "uneven": Part(grid(["rtt=150ms sig=mldsa87"], TRANSPORTS, UNEVEN), share=2 / 3),
    "last-byte": Part(
        grid(["rtt=80ms sig=mldsa65 response-bytes=50kB"], TRANSPORTS, ["loss=1%", "loss=5%"]),
        to_last_byte=True,
        share=1 / 2,
    ),
}


def options(run: Flags, keys: tuple[str, ...]) -> list[str]:
    return [f"--{key}={run[key]}" for key in keys if key in run]


def clean_run(run: Flags) -> Flags:
    return (
        {key: value for key, value in run.items() if key not in CHANGES} | CLEAN | {"sig": "p256"}
    )


def predict(lab: Lab, part: Part, run: Flags) -> dict[str, float]:
    """The percentiles in microseconds, by name."""
    if part.from_file:
        file = lab.folder(run) / "chain.pem"
        (chain,) = lab.rows("chain", file, "--stack=rustls", *options(run, PATH))
        return dict(chain["under_loss"][run["transport"]]["latency_us"])
    folder = lab.folder(run | {"sig": "p256"} if part.from_lossy_capture else clean_run(run))
    change = options(run, ("sig",) if part.from_lossy_capture else CHANGES)
    inputs = [f"{folder / part.end}.pcapng", f"--keylog={folder / 'keys.log'}"]
    summary = lab.result("whatif", *inputs, *change)["summary"]
    times = summary["under_loss"]["last_byte_us" if part.to_last_byte else "latency_us"]
    return dict(times["changed"])


def handshakes(lab: Lab, part: Part, run: Flags) -> list[Handshake]:
    folder = lab.folder(run)
    record = json.loads((folder / "run.json").read_text())
    lines = (folder / "handshakes.jsonl").read_text().splitlines()
    causes = [row["causes_us"] for row in map(json.loads, lines) if row["causes_us"]]
    waits = [us["client"] + us["server"] + us["network_queue"] for us in causes]
    lost_frames = record["capture"][part.end]["dropped"] + record["link"]["overrun"]
    if lost_frames or statistics.median(waits) > LONGEST_HOST_TIME_US:
        raise SystemExit(f"The machine was too busy for {folder}. Delete it, and try again.")
    # The run's own analysis has the client's view, with the other capture as its peer.
    stored = folder / ("handshakes.jsonl" if part.end == "client" else "at-server.jsonl")
    if not stored.exists():
        others = [f"--peer={folder / 'client.pcapng'}", f"--keylog={folder / 'keys.log'}"]
        rows = lab.rows("analyze", folder / "server.pcapng", *others)
        stored.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [json.loads(line) for line in stored.read_text().splitlines()]


def measure(lab: Lab, part: Part, run: Flags) -> list[float]:
    """In order. A handshake that never finished is slower than all others."""
    rows = handshakes(lab, part, run)
    times = [
        row["phases_us"]["last_byte"] if part.to_last_byte else row["latency_us"] for row in rows
    ]
    return sorted(math.inf if time is None else time for time in times)


def at(times: list[float], percentile: float) -> float:
    return times[math.ceil(len(times) * percentile / 100) - 1]


def compare(lab: Lab, part: Part) -> bool:
    size = {"handshakes": str(round(lab.handshakes * part.share))}
    typed = [parse_flags(text) for text in part.runs]
    runs = [{key: value.replace("_", " ") for key, value in run.items()} for run in typed]
    runs = [run | LOSSY | size for run in runs]
    sources = [run | {"sig": "p256"} if part.from_lossy_capture else clean_run(run) for run in runs]
    lab.perform([*sources, *runs])
    print("Predicted / real, in ms. ~ is within only by the step, and MISS is not within.\n")
    print("| Run | " + " | ".join(f"p{percentile}" for percentile in PERCENTILES) + " |")
    print("| --- |" + " ---: |" * len(PERCENTILES))
    marks, errors = [], []
    for run, shown in zip(runs, typed, strict=True):
        predictions, times, cells = predict(lab, part, run), measure(lab, part, run), []
        for percentile in PERCENTILES:
            predicted, real = predictions[f"p{percentile}"], at(times, percentile)
            least = at(times, percentile - POINTS_EITHER_WAY) * (1 - TOLERANCE)
            most = at(times, percentile + POINTS_EITHER_WAY) * (1 + TOLERANCE)
            errors.append(abs(predicted / real - 1))
            is_by_step = least <= predicted <= most
            marks.append("" if errors[-1] <= TOLERANCE else " ~" if is_by_step else " MISS")
            cells.append(f"{predicted / 1e3:.0f} / {real / 1e3:.0f}{marks[-1]}")
        print(f"| {show_flags(shown)} | {' | '.join(cells)} |", flush=True)
    misses, median = marks.count(" MISS"), statistics.median(errors)
    print(
        f"\n{len(marks) - misses} of {len(marks)} percentiles are within, "
        f"{marks.count(' ~')} of them only by the step. The median error is {median:.1%}."
    )
    return misses == 0


def main() -> int:
    flags = parser(__doc__)
    flags.set_defaults(handshakes=3000)
    return run_parts(flags, PARTS, compare)


if __name__ == "__main__":
    sys.exit(main())
