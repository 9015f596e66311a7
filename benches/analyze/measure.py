"""Runs a command, and takes its time and its peak memory."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

NOWHERE = Path("/dev/null")
# A slow tool is not repeated once it has had this many runs and taken this long.
FEWEST_RUNS = 3
BUDGET_SECONDS = 15


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_mib: float
    runs: int = 1


def once(command: list[str], output: Path = NOWHERE, feed: Iterable[bytearray] = ()) -> Measure:
    # A child of Python would inherit Python's own peak, so GNU time stands between them.
    with (
        tempfile.NamedTemporaryFile("r") as peak,
        tempfile.TemporaryFile("w+") as errors,
        output.open("wb") as out,
    ):
        timed = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *command]
        start = time.perf_counter()
        with subprocess.Popen(
            timed, stdin=subprocess.PIPE, stdout=out, stderr=errors, bufsize=1 << 20
        ) as child:
            if child.stdin:
                child.stdin.writelines(feed)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} exited {child.returncode}:\n{errors.read()}")
        return Measure(seconds, int(peak.read()) / 1024)


def repeated(command: list[str], runs: int, output: Path = NOWHERE) -> Measure:
    """The median time and the highest peak."""
    measures: list[Measure] = []
    for _ in range(runs):
        measures.append(once(command, output))
        if len(measures) >= FEWEST_RUNS and sum(m.seconds for m in measures) >= BUDGET_SECONDS:
            break
    seconds = statistics.median(m.seconds for m in measures)
    return Measure(seconds, max(m.peak_mib for m in measures), len(measures))
