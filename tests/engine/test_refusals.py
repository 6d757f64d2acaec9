"""One mistake, refused alike by check, a preview and the pack."""

import json
import os
import subprocess
import sys

import pytest

from engine.sandbox import GPUPOOLS
from gpupools.core.stackfile.files import Project, StackFile
from gpupools.sandbox.tools import tool
from support import ROOT, pool, waiver

V100 = "ecs.gn6v-c8g1.2xlarge"
RAW_PROGRAM = f"""
import pulumi_alicloud as alicloud
from gpupools import AckCluster

cluster = AckCluster("ml", {{"kind": "ack-auto", "zones": ["cn-beijing-i", "cn-beijing-l"]}})
alicloud.cs.NodePool(
    "raw",
    node_pool_name="raw",
    cluster_id=cluster.cluster_id,
    vswitch_ids=list(cluster.network.nodes.values()),
    auto_mode={{"enabled": True}},
    instance_types=["{V100}", cluster.cluster_id.apply(lambda _: "ecs.gn7i-c8g1.2xlarge")],
    scaling_config={{"min_size": 0, "max_size": 2}},
)
"""


def test_an_excluded_family(sandbox):
    box = sandbox("ack-auto-mode")
    with box.config() as config:
        config["pools"]["training"]["instanceTypes"] = [V100]
    checked = subprocess.run([*GPUPOOLS, "check"], cwd=box.project, capture_output=True, text=True)
    refusal = checked.stdout.splitlines()[0]
    assert checked.returncode == 1 and refusal.startswith(
        "Pulumi.dev.yaml:12: error [excluded-family] training"
    )
    assert "Use a supported type, such as ecs.gn7i" in refusal
    assert refusal in box.up(fails=True).stdout and box.account() == {}

    (box.project / "__main__.py").write_text(RAW_PROGRAM)
    with box.config() as config:
        del config["pools"], config["workloads"], config["cluster"]
    previewed = box.pulumi("preview", "--policy-pack", ROOT / "policy", fails=True).stdout
    assert "[mandatory]" in previewed and "error [excluded-family] raw" in previewed
    assert "unchecked [excluded-family] raw" in previewed
    box.up("--policy-pack", ROOT / "policy", fails=True)
    assert not any(record["urn"].endswith("::raw") for record in box.account().values())

    defaults = {"policy": {"waivers": [waiver("excluded-family", "raw")]}}
    with (box.project / "Pulumi.yaml").open("a") as project:
        project.write(f"config: {json.dumps({'gpupools:defaults': {'value': defaults}})}\n")
    assert "waived [excluded-family] raw" in box.pulumi("preview", "--policy-pack", ROOT / "policy").stdout


def test_the_pack_knows_a_components_names_waivers_and_reservations(sandbox):
    box = sandbox("acs-from-ack")
    with box.config() as config:
        config["pools"]["new"] = pool(["ecs.gn99.large"], minNodes=1)
        config["instanceTypes"] = {"ecs.gn99.large": {"vcpu": 8, "memoryGib": 32, "gpuCount": 1}}
        config["workloads"]["small"] |= {"pool": "new", "gpus": 2}
        config["policy"] = {
            "waivers": [waiver("unschedulable", "small"), waiver("single-instance-type", "new")]
        }
    said = (
        box.pulumi("preview", "--policy-pack", ROOT / "policy")
        .stdout.partition("Policies:")[2]
        .partition("Diagnostics:")[0]
    )
    reported = sorted(
        line.strip().partition(":")[0]
        for line in said.splitlines()
        if "] " in line and "[advisory]" not in line
    )
    assert reported == [
        "waived [single-instance-type] new",
        "waived [unschedulable] small",
        "warning [idle-minimum] new",
    ]


def test_a_preview_sees_a_number_that_lost_its_spelling(sandbox):
    box = sandbox("ack-auto-scaling")
    file = box.project / "Pulumi.dev.yaml"
    file.write_text(file.read_text().replace("gpu-spec: NVIDIA-A10", "cuda: 12.40"))
    assert (
        "Pulumi.dev.yaml:11: error [invalid-config] a10: labels.cuda"
        in box.pulumi("preview", fails=True).stdout
    )


ODD_VALUES = """\
config:
  app:scalars: [1.30, 0755, 089, 0o17, 0x1F, 0b11, 1_000, 1e3, +1, .5, -0, 1., 1:30, 550.144.03, "1", !!str 2]
  app:words: [no, Yes, on, True, tRue, ~, null, "", 2026-12-31, 2026-1-2, 2026-13-40, 2026-12-31T10:00:00Z]
  app:keys: {1: a, true: b, 1.5: c}
  app:merges: {a: &a {x: 1, y: 1}, b: &b {y: 2, z: 2}, c: {x: 3, <<: [*a, *b]}}
  app:text:
    - |
      two
      lines
    - >-
      folded
      text
  app:replaced: {own: 1}
  bare: {a: 1}
  app:config:old: {a: 1}
"""
PROJECT = """\
name: probe
runtime: python
config:
  app:replaced: {value: {project: 1}}
  app:kept: {value: [1.10]}
"""


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode()]
)
def test_stack_files_are_read_as_the_engine_reads_them(tmp_path, encode):
    """Without the sandbox, whose copy of a file would hide a difference."""
    pulumi, stack = tool("pulumi"), tmp_path / "Pulumi.dev.yaml"
    (tmp_path / "Pulumi.yaml").write_text(PROJECT)
    (tmp_path / "__main__.py").write_text("")
    environment = {
        "PATH": os.pathsep.join([str(pulumi.parent), os.defpath]),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": f"file://{tmp_path}",
        "PULUMI_CONFIG_PASSPHRASE": "test",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "HOME": str(tmp_path),
        "USER": "test",
    }
    subprocess.run(
        [pulumi, "stack", "init", "dev"], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    stack.write_bytes(encode(stack.read_text() + ODD_VALUES))
    plan = subprocess.check_output([pulumi, "preview", "--json"], cwd=tmp_path, env=environment)
    from_engine = {key: json.loads(value) for key, value in json.loads(plan)["config"].items()}
    assert StackFile.read(stack, Project.find(tmp_path)).values == from_engine
