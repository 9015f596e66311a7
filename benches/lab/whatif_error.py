#!/usr/bin/env python3
"""Sets each prediction of `whatif` beside a real run with the change made.

The prediction sees only the client's capture and keys from before the change. It exits with 1
unless, in each part, nine in ten are within 5% or 2 ms at the median. loss_tail.py does the same
for the tail under loss.
"""

from __future__ import annotations

import math
import statistics
import sys
from dataclasses import dataclass

from lab_runs import Flags, Handshake, Lab, parse_flags, parser, run_parts

# A run, and a change.
LATENCY = [
    ("sig=mldsa65 rtt=60ms", "initcwnd=20"),
    ("sig=mldsa65 rtt=20ms", "initcwnd=4"),
    ("sig=mldsa87 rtt=100ms", "initcwnd=12"),
    ("sig=mldsa87 rtt=35ms initcwnd=40", "initcwnd=10"),
    ("sig=mldsa44 rtt=35ms", "initcwnd=2"),
    ("sig=p521_mldsa87 kx=p521_mlkem1024 chain-depth=4 rtt=50ms", "initcwnd=16"),
    ("sig=slhdsa_sha2_128f rtt=80ms", "initcwnd=40"),
    ("sig=mldsa65 rtt=60ms", "rtt=10ms"),
    ("sig=mldsa65 rtt=20ms", "rtt=200ms"),
    ("sig=p256 kx=x25519 rtt=35ms", "rtt=150ms"),
    ("sig=mldsa87 rtt=40ms bandwidth=5mbit", "rtt=120ms"),
    ("sig=mldsa44 rtt=30ms hello-retry=on", "rtt=90ms"),
    ("sig=mldsa44 rtt=35ms", "bandwidth=1mbit"),
    ("sig=mldsa65 rtt=60ms", "bandwidth=2mbit"),
    ("sig=mldsa87 rtt=100ms", "bandwidth=500kbit"),
    ("sig=mldsa87 rtt=40ms bandwidth=5mbit", "bandwidth=100mbit"),
    ("sig=mldsa65 rtt=35ms bandwidth=1mbit", "bandwidth=10mbit"),
    ("sig=mldsa65 rtt=35ms bandwidth=1mbit", "initcwnd=30"),
    ("sig=p256 kx=x25519 rtt=35ms", "kx=X25519MLKEM768"),
    ("sig=p256 kx=x25519 rtt=35ms", "kx=X25519MLKEM768 sig=mldsa44"),
    ("sig=p256 kx=x25519 rtt=35ms", "kx=X25519MLKEM768 sig=mldsa65"),
    ("sig=rsa2048 kx=p256 rtt=80ms", "sig=mldsa87"),
    ("sig=rsa2048 kx=p256 rtt=80ms", "kx=p384_mlkem768 sig=p384_mldsa65"),
    ("sig=rsa2048 kx=p256 rtt=80ms", "sig=falcon512"),
    ("sig=rsa2048 kx=p256 rtt=80ms", "sig=mldsa87 initcwnd=20"),
    ("sig=p256 rtt=50ms bandwidth=2mbit", "sig=mldsa65"),
    ("sig=mldsa87 rtt=100ms", "sig=mldsa44"),
    ("sig=mldsa65 rtt=35ms bandwidth=1mbit", "sig=p256"),
    ("sig=mldsa44 rtt=60ms", "kx=hqc128"),
    ("sig=mldsa44 rtt=60ms", "sig=mldsa87 rtt=25ms bandwidth=10mbit"),
    ("sig=mldsa65 rtt=60ms congestion=bbr", "initcwnd=20"),
    ("sig=mldsa44 rtt=40ms mtls=on", "rtt=100ms"),
    ("sig=mldsa44 rtt=60ms drop=server:3", "drop=none"),
    ("sig=mldsa65 rtt=40ms drop=syn-ack", "drop=none"),
    ("sig=mldsa65 rtt=60ms nagle=on", "nagle=off"),
    ("transport=quic sig=p256 rtt=60ms", "sig=mldsa65"),
    ("transport=quic sig=mldsa65 rtt=60ms", "sig=p256"),
    ("transport=quic sig=mldsa65 rtt=60ms", "rtt=20ms"),
    ("transport=quic sig=mldsa44 rtt=35ms", "bandwidth=2mbit"),
    ("transport=quic sig=mldsa87 rtt=50ms", "sig=mldsa44"),
]

LAST_BYTE = [
    ("sig=p256 rtt=40ms response-bytes=1kB", "sig=mldsa65"),
    ("sig=p256 rtt=40ms response-bytes=20kB", "sig=mldsa44"),
    ("sig=p256 rtt=40ms response-bytes=20kB", "sig=mldsa65"),
    ("sig=p256 rtt=40ms response-bytes=50kB", "sig=mldsa87"),
    ("sig=p256 rtt=40ms response-bytes=200kB", "sig=mldsa65"),
    ("sig=p256 rtt=40ms response-bytes=200kB", "rtt=100ms"),
    ("sig=mldsa65 rtt=40ms response-bytes=50kB", "sig=p256"),
    ("sig=mldsa65 rtt=40ms response-bytes=50kB", "initcwnd=20"),
    ("sig=p256 rtt=40ms response-bytes=100kB bandwidth=5mbit", "sig=mldsa65"),
    ("transport=quic sig=p256 rtt=40ms response-bytes=50kB", "sig=mldsa44"),
]


COMPUTING = [
    ("sig=mldsa44 rtt=60ms", "kx=hqc128"),
    ("sig=p256 rtt=10ms", "kx=hqc128"),
    ("sig=p256 rtt=20ms", "sig=slhdsa_sha2_128f"),
    ("sig=p256 rtt=50ms", "sig=slhdsa_sha2_128s"),
    ("sig=slhdsa_sha2_128f rtt=20ms", "sig=mldsa44"),
    ("sig=rsa2048 rtt=10ms", "sig=mldsa65"),
]

KEYLESS = [
    ("sig=p256 rtt=40ms", "sig=mldsa44"),
    ("sig=p256 rtt=40ms", "sig=mldsa65"),
    ("sig=rsa2048 rtt=40ms", "sig=mldsa65"),
    ("sig=rsa2048 rtt=40ms", "sig=mldsa87"),
    ("transport=quic sig=p256 rtt=60ms", "sig=mldsa65"),
]

PADDING = [
    ("transport=quic sig=mldsa87 rtt=60ms", "hello-datagrams=4"),
    ("transport=quic sig=mldsa87 rtt=60ms", "hello-datagrams=3"),
    ("transport=quic sig=mldsa87 rtt=60ms", "hello-datagrams=9"),
    ("transport=quic sig=mldsa87 chain-depth=3 rtt=60ms", "hello-datagrams=4"),
    ("transport=quic sig=mldsa87 rtt=60ms initcwnd=6", "hello-datagrams=4"),
    ("transport=quic sig=mldsa87 rtt=60ms bandwidth=2mbit", "hello-datagrams=4"),
    ("transport=quic sig=mldsa65 rtt=60ms", "hello-datagrams=4"),
    ("transport=quic sig=mldsa65 rtt=60ms", "hello-datagrams=7 initcwnd=20"),
    ("transport=quic sig=mldsa65 kx=x25519 rtt=40ms", "hello-datagrams=2"),
    ("transport=quic sig=mldsa44 rtt=60ms", "hello-datagrams=4"),
    ("transport=quic sig=mldsa44 chain-depth=1 rtt=100ms", "hello-datagrams=3"),
    ("transport=quic sig=falcon512 kx=x25519 rtt=40ms", "hello-datagrams=2"),
    ("transport=quic sig=p256 rtt=60ms", "sig=mldsa87 hello-datagrams=4"),
    ("transport=quic sig=p256 rtt=60ms bandwidth=1mbit", "hello-datagrams=4"),
]

# The changes that `whatif` spells differently from `run`.
SPELLINGS = {"--drop=none": "--no-loss", "--nagle=off": "--no-nagle"}
TOLERANCE = 0.05
LEAST_TOLERANCE_MS = 2


@dataclass
class Part:
    pairs: list[tuple[str, str]]
    to_last_byte: bool = False

    has_keys: bool = True

    def measured(self, row: Handshake) -> float | None:
        time: float | None = row["latency_us"]
        return row["phases_us"]["last_byte"] if self.to_last_byte else time

    def predicted(self, row: Handshake) -> float | None:
        return row.get("predicted_last_byte_us" if self.to_last_byte else "predicted_latency_us")


PARTS = {
    "latency": Part(LATENCY),
    "last-byte": Part(LAST_BYTE, to_last_byte=True),
    "computing": Part(COMPUTING),
    "padding": Part(PADDING),
    "keyless": Part(KEYLESS, has_keys=False),
}


def middle_ms(times_us: list[float | None]) -> float:
    known = sorted(time for time in times_us if time is not None)
    return known[math.ceil(len(known) / 2) - 1] / 1e3 if known else math.nan


def predict(lab: Lab, part: Part, before: Flags, change: Flags) -> list[Handshake]:
    folder = lab.folder(before)
    flags = [f"--{key}={value}" for key, value in change.items()]
    options = [SPELLINGS.get(flag, flag) for flag in flags]
    if part.has_keys:
        options.append(f"--keylog={folder / 'keys.log'}")
    return lab.rows("whatif", folder / "client.pcapng", *options)


def compare(lab: Lab, part: Part) -> bool:
    pairs = [(parse_flags(before), parse_flags(change)) for before, change in part.pairs]
    lab.perform(run for before, change in pairs for run in (before, before | change))
    print("| Run | Change | Before, ms | Predicted, ms | Real, ms | Error |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    errors, verdicts = [], []
    for (before, change), texts in zip(pairs, part.pairs, strict=True):
        rows, folder = predict(lab, part, before, change), lab.folder(before | change)
        rerun = lab.rows("analyze", folder / "client.pcapng", "--keylog", folder / "keys.log")
        was = middle_ms([part.measured(row) for row in rows])
        predicted = middle_ms([part.predicted(row) for row in rows])
        real = middle_ms([part.measured(row) for row in rerun])
        errors.append(abs(predicted / real - 1))
        verdicts.append(abs(predicted - real) <= max(LEAST_TOLERANCE_MS, TOLERANCE * real))
        times = f"{was:.1f} | {predicted:.1f} | {real:.1f}"
        error = f"{predicted / real - 1:+.1%}{'' if verdicts[-1] else ' MISS'}"
        print(f"| {texts[0]} | {texts[1]} | {times} | {error} |")
    print(f"\n{sum(verdicts)} of {len(verdicts)} predictions are within their tolerance.")
    print(f"The median error is {statistics.median(errors):.1%}, the largest {max(errors):.1%}.")
    return sum(verdicts) >= 0.9 * len(verdicts)


def main() -> int:
    flags = parser(__doc__)
    return run_parts(flags, PARTS, compare)


if __name__ == "__main__":
    sys.exit(main())
