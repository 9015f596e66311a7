"""Real runs in the lab, each made once, for the benchmarks that need a ground truth."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

Handshake = dict[str, Any]
Flags = dict[str, str]
Part = TypeVar("Part")


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that these benchmarks share."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--bin", type=Path, default=Path("target/release/tlsprof"))
    options.add_argument("--jobs", type=int, default=3, help="runs at a time; most time is waiting")
    options.add_argument("--handshakes", type=int, default=5, help="in each run")
    options.add_argument("--keep", type=Path, help="keep the runs here, and reuse those it holds")
    return options


def parse_flags(text: str) -> Flags:
    """Reads `sig=mldsa65 rtt=60ms`."""
    return dict(word.split("=", 1) for word in text.split())


def show_flags(flags: Flags) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(flags.items()))


def median_ms(handshakes: list[Handshake], *path: str) -> float:
    """The median of a field of microseconds, such as `"causes_us", "loss"`."""
    values: list[Any] = handshakes
    for key in path:
        values = [value[key] for value in values]
    return float(statistics.median(values)) / 1e3


@dataclass
class Lab:
    program: Path
    root: Path
    handshakes: int
    jobs: int
    late_runs: list[str] = field(default_factory=list)

    def folder(self, flags: Flags) -> Path:
        return self.root / show_flags(flags).replace(" ", ",")

    def perform(self, runs: Iterable[Flags]) -> None:
        distinct = {self.folder(flags): flags for flags in runs}
        print(f"{len(distinct)} runs, in {self.root}", file=sys.stderr)
        with ThreadPoolExecutor(self.jobs) as pool:
            list(pool.map(self._perform, distinct.values()))

    def _perform(self, flags: Flags) -> None:
        if not self.perform_in(self.folder(flags), flags):
            self.late_runs.append(self.folder(flags).name)

    def perform_in(self, folder: Path, flags: Flags, environment: Flags | None = None) -> bool:
        """Tells whether the emulator kept time."""
        if not (folder / "run.json").exists():
            sized = {"handshakes": str(self.handshakes)} | flags
            options = [f"--{key}={value}" for key, value in sized.items()]
            # A run in which nothing completes ends with status 2, and still has its results.
            arguments = ["run", *options, "--force", f"--out={folder}"]
            self._output(*arguments, leaves=folder / "report.html", environment=environment)
        link = json.loads((folder / "run.json").read_text())["link"]
        return not link or bool(link["kept_time"])

    def _output(
        self, *arguments: str | Path, leaves: Path | None = None, environment: Flags | None = None
    ) -> str:
        command = [self.program.resolve(), *arguments]
        variables = os.environ | (environment or {})
        result = subprocess.run(command, capture_output=True, text=True, check=False, env=variables)
        if result.returncode != 0 and not (leaves and leaves.exists()):
            raise SystemExit(f"{' '.join(map(str, command))}\n{result.stderr}")
        return result.stdout

    def rows(self, *arguments: str | Path) -> list[Handshake]:
        """Runs the program, and returns the handshakes that it prints."""
        lines = self._output(*arguments, "--format=jsonl").splitlines()
        return [json.loads(line) for line in lines]

    def result(self, *arguments: str | Path) -> Any:
        """The same with the summary."""
        return json.loads(self._output(*arguments, "--format=json"))

    def latency_ms(self, flags: Flags) -> float:
        """The median latency in the client's capture."""
        return median_ms(self.rows("analyze", self.folder(flags) / "client.pcapng"), "latency_us")

    def note_lateness(self) -> None:
        if self.late_runs:
            print(f"The emulator was over 1 ms late in {len(self.late_runs)} runs.")


def run_parts(
    flags: argparse.ArgumentParser, parts: Mapping[str, Part], compare: Callable[[Lab, Part], bool]
) -> int:
    """Runs the parts that the command line names, and returns the exit status."""
    flags.add_argument("--part", action="append", choices=parts, help="default: all")
    options = flags.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(options.bin, options.keep or Path(scratch), options.handshakes, options.jobs)
        passed = []
        for name in options.part or parts:
            print(f"\n## {name}\n")
            passed.append(compare(lab, parts[name]))
        lab.note_lateness()
        return 0 if all(passed) else 1
