import json
import subprocess

import pytest

from engine.sandbox import GPUPOOLS
from support import NO_SPOT, ROOT

RAW_SPOT_POOL = """
import pulumi_alicloud as alicloud

alicloud.cs.NodePool(
    "raw",
    node_pool_name="raw",
    cluster_id="c1",
    vswitch_ids=["a", "b"],
    instance_types=["ecs.gn7i-c8g1.2xlarge"],
    spot_strategy="SpotAsPriceGo",
)
"""


@pytest.mark.journey
def test_a_projects_own_rule_blocks_check_the_pack_and_the_review(sandbox):
    box = sandbox("ack-auto-scaling")
    (box.project / "rules.py").write_text(NO_SPOT)
    with box.config() as config:
        config["policy"] = {"rules": ["rules.py"]}

    def errors(*words, stdin=""):
        command = [*GPUPOOLS, *words, "--format", "json"]
        result = subprocess.run(command, cwd=box.project, input=stdin, capture_output=True, text=True)
        assert result.returncode == 1, result.stderr
        return {
            (f["rule"], f["target"])
            for f in json.loads(result.stdout)["findings"]
            if f["severity"] == "error"
        }

    assert errors("check") == {("no-spot", "a10")}
    assert errors("review", "-", stdin=box.plan(fails=True)) == {
        ("no-spot", "a10"),
        ("incomplete-plan", "cluster"),
    }

    # No constructor sees a raw pool, so here the pack and the review must find the rule by themselves.
    (box.project / "__main__.py").write_text(RAW_SPOT_POOL)
    said = box.pulumi("preview", "--policy-pack", ROOT / "policy", fails=True).stdout
    assert "[mandatory]" in said and "error [no-spot] raw: Production pools are never spot." in said
    assert errors("review", "-", stdin=box.plan()) == {("no-spot", "raw")}
