"""Times `tlsprof analyze` beside other tools, and checks its memory. Exits 1 on a missed target."""

import argparse
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from calls import CALLS
from inputs import TIMED, Input, Inputs, flood
from live import LISTENING, replay
from measure import in_turns, instructions, once, thread_nanoseconds
from pcapng import blocks

OURS = "tlsprof"
BARE_READ = "tcpdump, only copying"
FORMATS = {
    "text": [],
    "jsonl": ["--format=jsonl"],
    "json": ["--format=json"],
    "parquet": ["--format=parquet"],
}
TIMES_TSHARK = {"dense": 100, "quic": 70, "lossy": 70}
READER_SHARE = 0.05
TENFOLD_CAP_MIB = 50
# Handshakes a second, and for how many seconds each rate is tried.
LIVE_RATES, LIVE_SECONDS = [2_500, 5_000, 7_500, 10_000, 15_000, 20_000, 30_000, 40_000, 60_000], 3
FLOOD_CONNECTIONS = 1_000_000
FLOOD_CAP_MIB = 256


class Benchmark:
    def __init__(self, tlsprof: str, inputs: Inputs, runs: int, scratch: Path) -> None:
        self.tlsprof = tlsprof
        self.inputs = inputs
        self.runs = runs
        self.scratch = scratch
        self.missed = 0

    def analyze(self, given: Input, *flags: str, keys: bool = True) -> list[str]:
        key_flags = [f"--keylog={given.keys}"] if keys else []
        return [self.tlsprof, "analyze", str(given.capture), *key_flags, *flags]

    def target(self, met: bool, text: str) -> None:
        self.missed += not met
        print(f"- {'met' if met else 'MISSED'}: {text}")

    def make_inputs(self) -> None:
        for name in [*TIMED, "tenfold"]:
            print(f"- {name}: {self.inputs.get(name).capture.stat().st_size / 1e6:,.0f} MB")

    def speed(self, name: str) -> None:
        given = self.inputs.get(name)
        ours, theirs = self.scratch / "ours", self.scratch / "tshark"
        command = self.analyze(given, "--format=jsonl")
        # This also brings the input into the page cache.
        once(command, ours)
        tools = {
            OURS: command,
            f"{OURS} --jobs 1": [*command, "--jobs=1"],
            "tshark": tshark(given, "dtls" if name == "dtls" else "tls"),
            **other_tools(given, name),
        }
        results = in_turns(tools, self.runs, {"tshark": theirs})
        ratio = {tool: m.seconds / results[OURS].seconds for tool, m in results.items()}
        print(f"{given.capture.stat().st_size / 1e6:,.0f} MB\n")
        table(
            ["Tool", "Seconds", "Times tlsprof's", "Peak MiB"],
            [
                [tool, f"{m.seconds:.3f}", f"{ratio[tool]:.2f}", f"{m.peak_mib:,.0f}"]
                for tool, m in results.items()
            ],
        )
        if name == "dtls":
            # The calls have no key log, so neither tool can read their certificates.
            complete = ours.read_text().count('"outcome":"complete"')
            self.target(complete == CALLS, f"found {complete:,} complete handshakes ({CALLS:,})")
        else:
            found, oracle = certificate_bytes(ours), tshark_certificate_bytes(theirs)
            text = f"read {found:,} bytes of certificates; tshark {oracle:,}"
            self.target(found >= oracle > 0, text)
        if times := TIMES_TSHARK.get(name):
            text = f"{ratio['tshark']:.0f} times tshark's speed ({times})"
            self.target(ratio["tshark"] >= times, text)
        if name == "dense":
            self.target(ratio["ssldump"] > 1, f"{ratio['ssldump']:.2f} times ssldump's speed (1)")
        elif name == "bulk":
            slower = 1 / ratio[BARE_READ]
            self.target(slower <= 2, f"{slower:.2f} times the time of tcpdump's bare read (2)")

    def work(self) -> None:
        """Instructions, which are steady where times are not."""
        rows = []
        for name in ["dense", "quic", "lossy"]:
            command = self.analyze(self.inputs.get(name), "--format=jsonl", "--jobs=1")
            result = self.scratch / "rows"
            once(command, result)
            with result.open("rb") as lines:
                handshakes = sum(1 for _ in lines)
            rows.append([name, f"{handshakes:,}", f"{instructions(command) / handshakes:,.0f}"])
        table(["Input", "Handshakes", "Instructions for each"], rows)

    def threads(self) -> None:
        """Reading in order and writing cannot be spread over more cores, and all the rest can."""
        command = self.analyze(self.inputs.get("tenfold"), "--format=jsonl")
        runs = [thread_nanoseconds(command) for _ in range(self.runs)]
        # The median, since the first runs also pay for bringing the file into the page cache.
        times, reader = sorted(runs, key=lambda run: run[1] / run[0].total())[len(runs) // 2]
        total, main = times.total(), times.total() - times["worker"]
        parts = {
            "The reader's steps, which take one batch at a time": reader,
            "The workers' other work": times["worker"] - reader,
            "The main thread": main,
        }
        table(
            ["Work", "CPU seconds", "Share"],
            [[name, f"{ns / 1e9:.2f}", f"{ns / total:.1%}"] for name, ns in parts.items()],
        )
        print(
            f"The larger serial part would be the limit at {total / max(reader, main):.0f} cores."
        )
        share = reader / total
        self.target(share < READER_SHARE, f"the reader's share is {share:.1%} ({READER_SHARE:.0%})")

    def live(self) -> None:
        """The highest rate at which each program loses nothing. The sender takes a core too."""
        dense = self.inputs.get("dense")
        rows, written = self.scratch / "rows", self.scratch / "written"
        once(self.analyze(dense, "--format=jsonl"), rows)
        handshakes = rows.read_bytes().count(b"\n")
        packets_each = sum(is_packet for is_packet, _ in blocks(dense.capture)) / handshakes
        ours = [self.tlsprof, "capture", "-i", LISTENING, "--buffer=32MiB", "--format=jsonl"]
        listeners = {
            f"{OURS} capture": ours,
            f"{OURS} capture --keylog": [*ours, f"--keylog={dense.keys}"],
            "tcpdump -w": ["tcpdump", "-i", LISTENING, "-B", "32768", "-w", str(written)],
        }
        results = []
        for name, listener in listeners.items():
            best, limit = 0.0, "the highest rate that is tried"
            for rate in LIVE_RATES:
                count = rate * LIVE_SECONDS
                sizes = round(count * packets_each), round(rate * packets_each)
                run = replay(listener, dense.capture, *sizes, rows)
                written.unlink(missing_ok=True)
                reached = run.packets_per_second / packets_each
                # The last packet that is sent cuts a few handshakes short.
                complete = rows.read_bytes().count(b'"outcome":"complete"')
                if run.dropped or name.startswith(OURS) and complete < 0.99 * count:
                    limit = f"{run.dropped:,} packets dropped at {reached:,.0f}"
                    break
                best = max(best, reached)
                if reached < 0.9 * rate:
                    limit = "the sender's speed"
                    break
            results.append([name, f"{best:,.0f}", limit])
        table(["Listener", "Handshakes a second without a drop", "Limit"], results)

    def memory(self) -> None:
        """Each kind of output, on the dense input and on ten times as much."""
        kinds = {**FORMATS, "report": [f"--report={self.scratch}/report", "--force"]}
        sizes = [self.inputs.get("dense"), self.inputs.get("tenfold")]
        peaks = {
            kind: [
                once(self.analyze(given, *flags, keys=keys)).peak_mib
                for keys in (True, False)
                for given in sizes
            ]
            for kind, flags in kinds.items()
        }
        table(
            ["Peak MiB", "Dense", "Tenfold", "Dense, no keys", "Tenfold, no keys"],
            [[kind, *(f"{peak:.0f}" for peak in row)] for kind, row in peaks.items()],
        )
        most = max(row[0] for row in peaks.values())
        self.target(most <= 100, f"at most {most:.0f} MiB on the dense input (100)")
        peak, cap = peaks["jsonl"][1], TENFOLD_CAP_MIB
        self.target(peak <= cap, f"JSON Lines take {peak:.0f} MiB on tenfold with keys ({cap})")
        growth = max(row[3] - row[2] for row in peaks.values())
        self.target(growth <= 16, f"without keys, tenfold takes {growth:.0f} MiB more (16)")
        growth = max(row[1] - row[0] for row in peaks.values())
        log = (sizes[1].keys.stat().st_size - sizes[0].keys.stat().st_size) / 2**20
        self.target(growth <= log, f"with keys, {growth:.0f} MiB more (the key log's {log:.0f})")

    def scale(self) -> None:
        names = ["dense", "tenfold"]
        commands = {name: self.analyze(self.inputs.get(name), "--format=jsonl") for name in names}
        dense, tenfold = (m.seconds for m in in_turns(commands, self.runs).values())
        times = f"{tenfold:.2f} s, {tenfold / dense:.1f} times the dense input's {dense:.3f} s"
        self.target(tenfold <= 11 * dense, f"tenfold takes {times} (11)")

    def floods(self) -> None:
        # Seven packets reach the ClientHello, its ACK, and the start of the server's flight.
        for name, packets in [("SYNs", 1), ("half-finished handshakes", 7)]:
            feed = flood(self.inputs.get("dense"), FLOOD_CONNECTIONS, packets)
            result = self.scratch / "flood"
            peak = once([self.tlsprof, "analyze", "-", "--format=json"], result, feed).peak_mib
            text = f"{FLOOD_CONNECTIONS:,} {name} take {peak:.0f} MiB ({FLOOD_CAP_MIB})"
            self.target(peak <= FLOOD_CAP_MIB, f"{text}; {evicted(result):,} were evicted")

    def jobs(self) -> None:
        for name in TIMED:
            for kind in ["text", "json"]:
                command = self.analyze(self.inputs.get(name), *FORMATS[kind])
                digests = {digest([*command, f"--jobs={jobs}"]) for jobs in (1, 2, 3, 8)}
                self.target(len(digests) == 1, f"{name}, {kind}: the same for 1, 2, 3 and 8 jobs")


def tshark(given: Input, protocol: str) -> list[str]:
    fields = ["handshake.certificate_length", "handshake.type", "handshake.length", "record.length"]
    return [
        *["tshark", "-n", "-r", str(given.capture), "-o", f"tls.keylog_file:{given.keys}"],
        *["-o", "tcp.reassemble_out_of_order:TRUE", "-Y", f"{protocol}.handshake"],
        "-Tfields",
        *(f"-e{protocol}.{field}" for field in fields),
        "-etcp.stream",
    ]


def other_tools(given: Input, name: str) -> dict[str, list[str]]:
    capture = str(given.capture)
    only_tcp = {
        "tcptrace": ["tcptrace", "-n", "-l", "-r", capture],
        "ssldump": ["ssldump", "-n", "-r", capture],
    }
    return {
        **({} if name in ("quic", "dtls") else only_tcp),
        BARE_READ: ["tcpdump", "-n", "-r", capture, "-w", "-"],
        "dd, only reading": ["dd", f"if={capture}", "of=/dev/null", "bs=256K"],
    }


def certificate_bytes(jsonl: Path) -> int:
    with jsonl.open() as lines:
        chains = (json.loads(line)["server_certificates"] or [] for line in lines)
        return sum(certificate["der_bytes"] for chain in chains for certificate in chain)


def tshark_certificate_bytes(fields: Path) -> int:
    cells = (line.split("\t")[0] for line in fields.read_text().splitlines())
    return sum(int(size) for cell in cells if cell for size in cell.split(","))


def evicted(result: Path) -> int:
    """The count in the summary, which follows gigabytes of rows."""
    with result.open("rb") as file:
        file.seek(max(0, result.stat().st_size - (4 << 20)))
        return int(re.findall(rb'"evicted_connections": *(\d+)', file.read())[-1])


def digest(command: list[str]) -> bytes:
    return hashlib.sha256(subprocess.run(command, capture_output=True, check=True).stdout).digest()


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---", *["--:"] * (len(header) - 1)], *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {model}, Linux {platform.release()}"


PARTS: dict[str, Callable[[Benchmark], None]] = {
    "inputs": Benchmark.make_inputs,
    **{name: partial(Benchmark.speed, name=name) for name in TIMED},
    "work": Benchmark.work,
    "threads": Benchmark.threads,
    "memory": Benchmark.memory,
    "scale": Benchmark.scale,
    "floods": Benchmark.floods,
    "jobs": Benchmark.jobs,
    "live": Benchmark.live,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} [all]")
    parser.add_argument("--bin", default="target/release/tlsprof", help="the program to measure")
    parser.add_argument("--dir", type=Path, default="target/bench", help="where inputs are kept")
    parser.add_argument("--runs", type=int, default=5, help="of each command [5]")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(PARTS)}")
    os.environ.pop("SSLKEYLOGFILE", None)
    inputs = Inputs(args.bin, args.dir)
    with tempfile.TemporaryDirectory(dir=args.dir) as scratch:
        benchmark = Benchmark(args.bin, inputs, args.runs, Path(scratch))
        print(f"{machine()}. Targets are in brackets.")
        for part in args.parts or PARTS:
            print(f"\n### {part}\n", flush=True)
            PARTS[part](benchmark)
    return 1 if benchmark.missed else 0


if __name__ == "__main__":
    sys.exit(main())
