"""The Spark job, in local mode, against a single process."""

import os
import subprocess
import sys
import tempfile
import unittest

from support import CAPTURES, KEYS, ROOT, TLSPROF, handshakes, peer


class Spark(unittest.TestCase):
    def test_totals_equal_those_of_one_process_and_a_bad_file_is_named(self) -> None:
        peer("pyspark", "spark")
        duckdb = peer("duckdb", "test")
        bad = str(ROOT / "fixtures/field/file-not-a-capture.pcap")
        on_loopback = {
            "PYSPARK_PYTHON": sys.executable,
            "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        with tempfile.TemporaryDirectory() as folder:
            job = [sys.executable, str(ROOT / "fleet/spark_job.py"), f"--tlsprof={TLSPROF}"]
            done = subprocess.run(
                [*job, "--out=out", *CAPTURES, bad],
                cwd=folder,
                env=os.environ | on_loopback,
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertIn(f"left out: {bad}", done.stderr)
            self.assertEqual(done.returncode, 1)
            table = duckdb.sql(f"FROM '{folder}/out/by_server/*.parquet'")
            totals = [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]
            unread = f"FROM '{folder}/out/handshakes/*.parquet' WHERE chain_bytes IS NULL"
            self.assertEqual(duckdb.sql(f"SELECT count(*) {unread}").fetchall(), [(0,)])

        single = handshakes(*CAPTURES, *KEYS)
        self.assertEqual({row["server"] for row in totals}, {h["server"] for h in single})
        for row in totals:
            own = [h for h in single if h["server"] == row["server"]]
            self.assertEqual(row["handshakes"], len(own))
            self.assertEqual(row["wire_bytes"], sum(h["wire_bytes"] for h in own))
            for cause in own[0]["causes_us"]:
                expected = sum(h["causes_us"][cause] for h in own)
                self.assertAlmostEqual(row[f"{cause}_us"], expected, places=3, msg=cause)
