#!/usr/bin/env python3
"""Sets each prediction of `whatif` beside a real run with the change made.

The prediction sees only the client's capture and keys from before the change. It exits with 1
unless nine in ten predictions are within 5% or 2 ms of the real run's median latency.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

from lab_runs import Flags, Lab, median_ms, parse_flags, parser

# A run, and a change.
PAIRS = [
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

# The changes that `whatif` spells differently from `run`.
SPELLINGS = {"--drop=none": "--no-loss", "--nagle=off": "--no-nagle"}


def predict(lab: Lab, before: Flags, change: Flags) -> float:
    folder = lab.folder(before)
    options = [f"--{key}={value}" for key, value in change.items()]
    options = [SPELLINGS.get(option, option) for option in options]
    rows = lab.rows("whatif", folder / "client.pcapng", "--keylog", folder / "keys.log", *options)
    return median_ms(rows, "predicted_latency_us")


def compare(lab: Lab) -> bool:
    pairs = [(parse_flags(before), parse_flags(change)) for before, change in PAIRS]
    lab.perform(run for before, change in pairs for run in (before, before | change))
    print("| Run | Change | Before, ms | Predicted, ms | Real, ms | Error |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    errors, close = [], 0
    for (before, change), texts in zip(pairs, PAIRS, strict=True):
        predicted, real = predict(lab, before, change), lab.latency_ms(before | change)
        errors.append(abs(predicted / real - 1))
        is_close = abs(predicted - real) <= max(2, 0.05 * real)
        close += is_close
        times = f"{lab.latency_ms(before):.1f} | {predicted:.1f} | {real:.1f}"
        error = f"{predicted / real - 1:+.1%}{'' if is_close else ' MISS'}"
        print(f"| {texts[0]} | {texts[1]} | {times} | {error} |")
    print(f"\n{close} of {len(pairs)} predictions are within 5% or 2 ms.")
    print(f"The median error is {statistics.median(errors):.1%}, the largest {max(errors):.1%}.")
    lab.note_lateness()
    return close >= 0.9 * len(pairs)


def main() -> int:
    options = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(options.bin, options.keep or Path(scratch), options.handshakes, options.jobs)
        return 0 if compare(lab) else 1


if __name__ == "__main__":
    sys.exit(main())
