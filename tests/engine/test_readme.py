"""Tests that `make demo` and the review that the manual quotes behave as the docs say."""

import subprocess
import sys
from pathlib import Path

import pytest

from engine.sandbox import GPUPOOLS
from support import ROOT


def test_the_manuals_review_is_a_real_one(sandbox):
    box = sandbox("ack-auto-scaling")
    box.up()
    with box.config() as config:
        del config["pools"]["a10"]["spot"]
        config["pools"]["a10"]["maxNodes"] = 16
    result = subprocess.run([*GPUPOOLS, "review", "-"], input=box.plan(), capture_output=True, text=True)
    quoted = "".join(f"> {line}".rstrip() + "\n" for line in result.stdout.splitlines())
    assert result.returncode == 1
    assert f"<!-- review -->\n{quoted}<!-- end review -->" in (ROOT / "docs/review.md").read_text(), quoted


@pytest.mark.journey
def test_make_demo_scales_the_pool_out_and_in_and_can_run_twice(tmp_path):
    scripts = Path(sys.executable).parent
    settings = [f"BIN={scripts}", f"SANDBOX={scripts}/gpupools sandbox --state {tmp_path}"]
    for _ in range(2):
        command = ["make", "--assume-old=.venv/installed-for-demo", "demo", *settings]
        result = subprocess.run(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        )
        sizes = [line.rpartition(": ")[2] for line in result.stderr.splitlines() if "pool a10" in line]
        assert sizes == ["0 -> 2 nodes", "2 -> 3 nodes", "3 -> 0 nodes"]
        assert "at its maximum of 3" in result.stdout
