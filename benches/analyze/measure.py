"""Runs a command, and takes its time, its peak memory, its instructions or its threads' time."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

NOWHERE = Path("/dev/null")
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_mib: float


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


def in_turns(
    commands: dict[str, list[str]], runs: int, outputs: dict[str, Path] | None = None
) -> dict[str, Measure]:
    """Each one's median time and highest peak. Taking turns, they meet the same outside load."""
    taken: dict[str, list[Measure]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            taken[name].append(once(command, (outputs or {}).get(name, NOWHERE)))
    return {
        name: Measure(statistics.median(m.seconds for m in own), max(m.peak_mib for m in own))
        for name, own in taken.items()
    }


def instructions(command: list[str]) -> int:
    """Those outside the kernel. Valgrind counts them, since most virtual machines cannot."""
    counter = f"valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file={NOWHERE}".split()
    ran = subprocess.run(
        [*counter, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return int(re.findall(rb"I +refs: +([\d,]+)", ran.stderr)[-1].replace(b",", b""))


def thread_nanoseconds(command: list[str]) -> tuple[Counter[str], int]:
    """CPU time by the threads' names, and the wall time of the steps that take one batch at a time.

    The first misses up to the last `POLL_SECONDS` of each thread, and the second includes any wait
    for a core. Both errors make the steps' share seem larger.
    """
    latest: dict[Path, tuple[str, int]] = {}
    env = {**os.environ, "TLSPROF_SERIAL_TIME": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env
    ) as child:
        while child.poll() is None:
            # A thread may end between being listed and being read.
            with suppress(OSError):
                for thread in Path(f"/proc/{child.pid}/task").iterdir():
                    name, times = ((thread / file).read_text() for file in ("comm", "schedstat"))
                    latest[thread] = name.strip(), int(times.split()[0])
            time.sleep(POLL_SECONDS)
        said = child.communicate()[1]
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(command)} exited {child.returncode}")
    totals: Counter[str] = Counter()
    for name, nanoseconds in latest.values():
        totals[name] += nanoseconds
    return totals, round(float(re.findall(rb"dealing took ([\d.]+) s", said)[-1]) * 1e9)
