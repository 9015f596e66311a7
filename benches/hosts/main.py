"""Measures how well host time is explained, what measuring costs, and the rate beside OpenSSL's.

Exits with 1 if a target is missed. Run it on a machine that is otherwise idle.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LEVEL_5 = "--kx p521_mlkem1024 --sig p521_mldsa87"
STANDARD = "--kx X25519MLKEM768 --sig mldsa65"
CLASSICAL = "--kx x25519 --sig p256"
MODELS = ("thread", "pool", "event")


@dataclass
class Bench:
    program: Path
    openssl: str
    folder: Path
    rounds: int

    def call(self, program: str | Path, arguments: str) -> str:
        command = [program, *arguments.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{program} {arguments}\n{done.stderr}")
        return done.stdout

    def run(self, flags: str) -> Any:
        """Performs a run, and returns its run.json."""
        self.call(self.program, f"run {flags} --out run --force")
        return json.loads((self.folder / "run/run.json").read_text())

    def handshakes(self) -> list[Any]:
        """Those of the last run."""
        with (self.folder / "run/handshakes.jsonl").open() as lines:
            return [json.loads(line) for line in lines]


def explained(bench: Bench) -> bool:
    """`unattributed` and both `other` are at most 2% of all latency."""
    columns = []
    for model in MODELS:
        load = "--clients 50 --handshakes 2000 --server-log flush"
        bench.run(f"{LEVEL_5} {load} --server-model {model}")
        total: Counter[str] = Counter()
        for handshake in bench.handshakes():
            causes = handshake["causes_us"]
            total.update(handshake["hosts_us"]["client"])
            total.update(handshake["hosts_us"]["server"])
            total["unattributed"] += causes["unattributed"]
            hosts = causes["client"] + causes["server"]
            total["network"] += handshake["latency_us"] - hosts - causes["unattributed"]
        columns.append(total)
    print(f"{'Share of all latency':24}" + "".join(f"{model:>9}" for model in MODELS))
    for key in columns[0]:
        print(f"{key:24}" + "".join(f"{c[key] / c.total():9.2%}" for c in columns))
    return all(c["other"] + c["unattributed"] <= 0.02 * c.total() for c in columns)


def planted(bench: Bench) -> bool:
    """A planted delay and a slow log are each found within 1 ms."""
    met = True
    for model in MODELS:
        plants = "--server-delay 20ms --server-log flush --log-delay 5ms"
        bench.run(f"{STANDARD} {plants} --handshakes 50 --server-model {model}")
        servers = [handshake["hosts_us"]["server"] for handshake in bench.handshakes()]
        delay, log = (
            statistics.median(server[key] for server in servers) / 1e3
            for key in ("application", "logging")
        )
        print(f"{model:8} application {delay:.2f} ms of 20, logging {log:.2f} ms of 5")
        met &= abs(delay - 20) < 1 and abs(log - 5) < 1
    return met


def cost(bench: Bench) -> bool:
    """Spans add at most 5% to the median latency, by the client's own clock."""
    variants = ["", "--spans off", "--capture off"]
    met = True
    for workload in (STANDARD, CLASSICAL):
        rounds = []
        for turn in range(bench.rounds):
            # Each round starts with another variant, so that drift favours none.
            order = variants[turn % 3 :] + variants[: turn % 3]
            runs = {v: bench.run(f"{workload} --handshakes 200 {v}") for v in order}
            rounds.append([runs[v]["handshakes"]["median_latency_us"] for v in variants])
        print(f"{workload}: median {statistics.median(r[0] for r in rounds):,.0f} us")
        for column, name in ((1, "spans"), (2, "capture")):
            low, middle, high = statistics.quantiles(r[0] / r[column] - 1 for r in rounds)
            print(f"  {name:8} add {middle:+.1%} (quartiles {low:+.1%} to {high:+.1%})")
            met &= name != "spans" or middle <= 0.05
    return met


def rate(bench: Bench) -> bool:
    """Twice the handshakes a second of `openssl s_time`, with capture and spans on."""
    issue_chain(bench)
    theirs, ours, dropped = [], [], 0
    for _ in range(3):
        theirs.append(s_time_rate(bench))
        record = bench.run(f"{STANDARD} --clients 1 --duration 3s")
        ours.append(record["handshakes"]["per_second"])
        dropped += sum(side["dropped"] for side in record["capture"].values())
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"{bench.call(bench.openssl, 'version').split(' (')[0]}, s_time against s_server")
    print(f"  openssl {statistics.median(theirs):,.0f}/s, tlsprof {statistics.median(ours):,.0f}/s")
    print(f"  {ratio:.2f} times as many, {dropped} packets dropped")
    return ratio >= 2 and dropped == 0


def issue_chain(bench: Bench) -> None:
    """A root, an intermediate and a leaf, as `run` has."""
    (bench.folder / "empty.cnf").touch()
    request = "req -config empty.cnf -x509 -noenc -days 2 -newkey ML-DSA-65"
    for name, issuer in (("root", None), ("middle", "root"), ("leaf", "middle")):
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
        role = f"-addext basicConstraints=CA:{str(name != 'leaf').upper()}"
        files = f"-keyout {name}.key -out {name}.pem"
        bench.call(bench.openssl, f"{request} -subj /CN={name} {files} {signer} {role}")


def s_time_rate(bench: Bench) -> float:
    """By the wall clock: s_time's own figure is by its CPU time."""
    chain = "-cert leaf.pem -key leaf.key -cert_chain middle.pem"
    arguments = f"s_server -accept 127.0.0.1:0 -www -groups X25519MLKEM768 -num_tickets 0 {chain}"
    command = [bench.openssl, *arguments.split()]
    with subprocess.Popen(
        command, cwd=bench.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            lines: Iterable[str] = server.stdout or []
            address = next(line.split()[1] for line in lines if line.startswith("ACCEPT"))
            client = f"s_time -connect {address} -new -time 3 -verify 3 -CAfile root.pem"
            started = time.monotonic()
            report = bench.call(bench.openssl, client)
            elapsed = time.monotonic() - started
        finally:
            server.terminate()
    return int(re.findall(r"(\d+) connections in", report)[0]) / elapsed


def main() -> int:
    parts = {part.__name__: part for part in (explained, planted, cost, rate)}
    installed = shutil.which("target/tools/openssl/bin/openssl") or "openssl"
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", choices=parts, action="append")
    options.add_argument("--bin", type=Path, default=Path("target/release/tlsprof"))
    options.add_argument("--openssl", default=os.environ.get("TLSPROF_OPENSSL", installed))
    options.add_argument("--rounds", type=int, default=18, help="of the cost's comparison")
    args = options.parse_args()
    openssl = os.path.abspath(shutil.which(args.openssl) or args.openssl)
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.bin.resolve(), openssl, Path(folder), args.rounds)
        for name in args.only or parts:
            met = parts[name](bench)
            print(f"{'met' if met else 'MISSED'}: {parts[name].__doc__}\n", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
