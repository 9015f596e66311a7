#!/usr/bin/env python3
"""Checks the view of a server from outside: against exact spans, planted causes, and for its cost.

It needs root, Java, Node and Go, and runs in a network namespace of its own.
It exits with 1 if a figure misses its target.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
ADDRESS = "127.0.0.1:8443"
KEYS = ["worker_queue", "run_queue", "computing", "blocked", "other"]
LIBRARY_KEYS = ["oqs", "classical", "symmetric", "certificates", "tls", "syscalls"]
IDLE_CONNECTIONS = 10_000


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


@dataclass
class Bench:
    program: Path
    rounds: int
    has_missed: bool = False

    def report(self, text: str, is_met: bool) -> None:
        print(text + ("" if is_met else "  MISSED"), flush=True)
        self.has_missed |= not is_met

    def json(self, arguments: str) -> Any:
        command = [str(self.program), *arguments.split(), "--format", "json"]
        return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    def load(self, flags: str) -> Any:
        usual = "--insecure --no-capture --spans off --out load --force --server-name a.test"
        return self.json(f"load {ADDRESS} {usual} {flags}")

    @contextmanager
    def server(self, command: str) -> Iterator[int]:
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command.split(), stdout=quiet, stderr=quiet) as server:
            try:
                while b":8443" not in subprocess.check_output(["ss", "-Hltn"]):
                    if server.poll() is not None:
                        raise SystemExit(f"{command} did not start")
                    time.sleep(0.05)
                yield server.pid
            finally:
                server.terminate()

    @contextmanager
    def watching(self, pid: int, flags: str = "-i lo") -> Iterator[int]:
        command = f"{self.program} profile --pid {pid} {flags} --out p --force".split()
        # On a busy machine, the processes of one session share one portion of the CPUs (autogroup).
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
        ) as watch:
            try:
                assert watch.stderr and b"Watching" in watch.stderr.readline()
                yield watch.pid
            finally:
                watch.terminate()
                watch.communicate()

    def lab(self) -> None:
        """The lab's server, by its own spans and from outside, over the same capture."""
        cases = [("--server-delay 20ms", 1), ("--server-delay 20ms", 8), ("--sig rsa4096", 1)]
        for model in ["event", "pool --workers 2", "thread"]:
            for flags, clients in cases:
                serve = f"serve --listen {ADDRESS} --server-model {model} {flags}"
                with (
                    self.server(f"{self.program} {serve} --no-capture --out s --force") as pid,
                    self.watching(pid),
                ):
                    self.load(f"--clients {clients} --handshakes 80")
                exact, seen = (
                    self.json(f"analyze p/server.pcapng --spans {folder}/spans.jsonl")["summary"]
                    for folder in "sp"
                )
                truth, found = (s["mean"]["hosts_us"]["server"] for s in (exact, seen))
                truth["computing"] = sum(truth[key] for key in LIBRARY_KEYS)
                truth["blocked"] = truth["application"] + truth["logging"]
                pairs = ", ".join(f"{k} {found[k] / 1e3:.1f}/{truth[k] / 1e3:.1f}" for k in KEYS)
                self.report(
                    f"{model} {flags}, {clients} clients, ms from outside/exact: {pairs};"
                    f" a sample every {seen['server_sampling_us'] / 1e3:.1f} ms",
                    all(abs(found[k] - truth[k]) <= max(2000, truth[k] / 10) for k in KEYS),
                )

    def summary(self, command: str, load: str, limit: Path | None = None) -> Any:
        with self.server(command) as pid:
            self.load("--kx x25519 --clients 4 --handshakes 100")
            if limit:
                (limit / "cgroup.procs").write_text(str(pid))
            with self.watching(pid):
                self.load(f"--kx x25519 --handshakes 150 {load}")
        return self.json("analyze p")["summary"]

    def planted(self) -> None:
        """Each server with its planted cause, and again with the best remedy applied.

        Go's threads also serve other clients while one sleeps. That time cannot be named for the
        sleeper, so with ten clients the target is that the sleep is not overstated.
        """
        cases = [
            ("worker_queue", "java Server.java 1 10", "java Server.java 10 10", "--clients 10"),
            ("worker_queue", "node server.js 100", "node server.js 0", "--arrival-rate 23"),
            ("blocked", "./server sleep 50ms", "./server sleep 0s", "--clients 1"),
            ("blocked", "./server sleep 50ms", "./server sleep 0s", "--clients 10"),
            ("run_queue", "./server compute 5ms", "./server compute 5ms", "--clients 4"),
        ]
        for cause, command, remedied, load in cases:
            with ExitStack() as stack:
                limit = stack.enter_context(cpu_limit()) if cause == "run_queue" else None
                before = self.summary(command, load, limit)
            after = self.summary(remedied, load)
            times, best = before["mean"]["hosts_us"]["server"], before["remedies"][0]
            total, largest = sum(times.values()), max(times, key=times.get)
            named = 1 - times["other"] / total
            is_shared = cause == "blocked" and load == "--clients 10"
            is_named = times[cause] <= 52_000 if is_shared else named >= 0.9
            saved = before["mean"]["latency_us"] - after["mean"]["latency_us"]
            self.report(
                f"{command}, {load}: {largest} {times[largest] / total:.0%}, {named:.0%} named."
                f" {best['remedy']}: up to {best['mean_saving_us'] / 1e3:.1f} ms,"
                f" and really {saved / 1e3:.1f} ms",
                largest == cause and is_named,
            )

    def saturate(self, server: int, watch: int | None) -> tuple[float, float, float]:
        """Handshakes a second, the server's CPU time for each, and tlsprof's share of a CPU."""
        processes = [server, watch or server]
        before = [cpu_seconds(pid) for pid in processes]
        totals = self.load("--kx x25519 --clients 16 --duration 4s")
        used = [cpu_seconds(pid) - so_far for pid, so_far in zip(processes, before, strict=True)]
        seconds, count = totals["elapsed_us"] / 1e6, totals["completed"]
        return count / seconds, used[0] / count, used[1] / seconds

    def cost(self) -> None:
        """In interleaved pairs. Go saturates two CPUs, which the clients and tlsprof must share."""
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        command = "./server compute 2ms"
        resource.setrlimit(resource.RLIMIT_NOFILE, (2 * IDLE_CONNECTIONS,) * 2)
        for idle in [0, IDLE_CONNECTIONS]:
            with self.server(command) as pid, ExitStack() as connections:
                for _ in range(idle):
                    connections.enter_context(socket.create_connection(("127.0.0.1", 8443)))
                alone, watched, samplings = [], [], []
                for number in range(2 * self.rounds):
                    if number % 4 in (0, 3):
                        alone.append(self.saturate(pid, None))
                        continue
                    with self.watching(pid, "") as watch:
                        watched.append(self.saturate(pid, watch))
                    record = json.loads(Path("p/run.json").read_text())
                    samplings.append(record["profile"]["server"]["sampling_us"] / 1e3)
            pairs = list(zip(alone, watched, strict=True))
            low, median, high = statistics.quantiles(1 - on[0] / off[0] for off, on in pairs)
            more_cpu = statistics.median(on[1] / off[1] - 1 for off, on in pairs)
            self.report(
                f"beside {idle} idle connections: {median:.1%} fewer handshakes (quartiles"
                f" {low:.1%} and {high:.1%}), each with {more_cpu:.1%} more of the server's CPU"
                f" time. tlsprof uses {statistics.median(on[2] for on in watched):.1%} of a CPU,"
                f" for a sample every {statistics.median(samplings):.1f} ms",
                median <= 0.05,
            )


@contextmanager
def cpu_limit() -> Iterator[Path]:
    """A new cgroup that may use a fifth of a CPU."""
    version_1 = Path("/sys/fs/cgroup/cpu")
    parent = version_1 if version_1.exists() else version_1.parent
    folder = Path(tempfile.mkdtemp(prefix="tlsprof-", dir=parent))
    try:
        (folder / ("cpu.cfs_quota_us" if parent == version_1 else "cpu.max")).write_text("20000")
        yield folder
    finally:
        folder.rmdir()


def prepare() -> None:
    for name in ["Server.java", "server.js", "server.go"]:
        shutil.copy(ROOT / "tests/profile" / name, name)
    issue = "openssl req -x509 -noenc -subj /CN=localhost -newkey"
    for command in [
        "ip link set lo up",
        f"{issue} rsa -keyout rsa.pem -out rsa.pem",
        f"{issue} ec -pkeyopt ec_paramgen_curve:P-256 -keyout p256.pem -out p256.pem",
        "openssl pkcs12 -export -in rsa.pem -out rsa.p12 -passout pass:password",
        "go build server.go",
    ]:
        subprocess.run(command.split(), check=True, capture_output=True)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--bin", type=Path, default=ROOT / "target/release/tlsprof")
    arguments.add_argument("--rounds", type=int, default=8)
    arguments.add_argument("--only", choices=["lab", "planted", "cost"])
    arguments.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if not options.in_namespace:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "--in-namespace"])
    bench = Bench(options.bin.resolve(), options.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        prepare()
        for part in [bench.lab, bench.planted, bench.cost]:
            if options.only in (None, part.__name__):
                part()
    return int(bench.has_missed)


if __name__ == "__main__":
    sys.exit(main())
