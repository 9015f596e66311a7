"""Analyzes many captures on Spark, and sums the causes of latency for each server.

Every executor needs tlsprof, and must see the captures and the output folder at the same paths.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

CAUSES = [
    "propagation",
    "transmission",
    "window",
    "loss",
    "nagle",
    "network_queue",
    "server",
    "client",
    "unattributed",
]


def analyze(tlsprof: str, capture: Path, table: Path) -> str | None:
    """Writes one capture's table, and returns the error if there is one."""
    # Spark gives a task one core. It may also run the task again, hence --force.
    command = [tlsprof, "analyze", str(capture), "--jobs", "1"]
    command += ["--format", "parquet", "--output", str(table), "--force"]
    if keys := key_log(capture):
        command += ["--keylog", str(keys)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode == 0:
        sys.stderr.write(done.stderr)
        return None
    table.unlink(missing_ok=True)
    return f"{capture}: exit {done.returncode}: {done.stderr.strip()}"


def key_log(capture: Path) -> Path | None:
    """For web.1.pcap.gz, the first there is of web.1.pcap.keys, web.1.keys and web.keys."""
    while capture.suffix:
        if capture.with_suffix(".keys").is_file():
            return capture.with_suffix(".keys")
        capture = capture.with_suffix("")
    return None


def by_server(handshakes: DataFrame) -> DataFrame:
    return handshakes.groupBy("server").agg(
        F.count("*").alias("handshakes"),
        F.count("latency_us").alias("complete"),
        F.percentile_approx("latency_us", 0.5).alias("p50_latency_us"),
        F.percentile_approx("latency_us", 0.99).alias("p99_latency_us"),
        F.sum("wire_bytes").alias("wire_bytes"),
        *(F.sum(f"{name}_us").alias(f"{name}_us") for name in ["latency", *CAUSES]),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    parser.add_argument("captures", nargs="+", type=Path, help="or @FILE, with one on each line")
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist yet")
    parser.add_argument("--tlsprof", default="tlsprof", help="the program, on the executors")
    args = parser.parse_args()
    out = args.out.resolve()
    if out.exists():
        parser.error(f"{out} already exists; name another folder")
    tables = out / "handshakes"
    tables.mkdir(parents=True)
    captures = sorted({capture.resolve() for capture in args.captures})
    tasks = [(capture, tables / f"{n:06}.parquet") for n, capture in enumerate(captures)]

    spark = SparkSession.builder.appName("tlsprof").getOrCreate()
    tlsprof = args.tlsprof
    results = spark.sparkContext.parallelize(tasks, len(tasks))
    errors = [e for e in results.map(lambda task: analyze(tlsprof, *task)).collect() if e]
    if len(errors) < len(tasks):
        totals = by_server(spark.read.parquet(f"file://{tables}")).cache()
        totals.coalesce(1).write.parquet(f"file://{out}/by_server")
        totals.orderBy(F.desc("latency_us")).show(truncate=False)
    for error in errors:
        print(f"left out: {error}", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
