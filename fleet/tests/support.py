"""What the fleet tests share: the program, the captures, and their peers."""

import importlib
import json
import os
import subprocess
import unittest
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TLSPROF = str(Path(os.environ.get("TLSPROF", ROOT / "target/debug/tlsprof")).resolve())
NAMES = ["clean_ecdsa", "clean_mldsa44", "cwnd_mldsa87", "cwnd_slhdsa", "ipv6_cwnd_mldsa65"]
CAPTURES = [str(ROOT / f"fixtures/planted/{name}.client.pcap") for name in NAMES]
KEYS = [f"--keylog={ROOT}/fixtures/planted/{name}.keys" for name in NAMES]


def peer(module: str, job: str) -> ModuleType:
    """Imports a peer. Without it the test is skipped, or in CI fails."""
    try:
        return importlib.import_module(module)
    except ImportError:
        if os.environ.get("CI") == "true":
            raise
        raise unittest.SkipTest(f"NOT RUN: no {module}; run scripts/setup.sh {job}") from None


def analyze(*arguments: str) -> str:
    command = [TLSPROF, "analyze", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def handshakes(*arguments: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in analyze(*arguments, "--format=jsonl").splitlines()]
