"""gpupools:defaults, and a stack's key that hides the project's."""

import json
import re
import textwrap

import jsonschema
import pytest
import yaml

from gpupools import GpuEnvironment
from gpupools.cli.check import check_file
from gpupools.core.stackfile.config import stack_config
from gpupools.core.stackfile.json_schema import schema_text
from gpupools.testing import assert_clean
from support import ROOT, config, one, pool
from support.plans import IMAGE, POOL, plan_of, raw_pool, report_of, step

PROJECT = f"""\
name: app
runtime: python
config:
  gpupools:defaults:
    value:
      cluster: {{zones: [cn-hangzhou-j, cn-hangzhou-k], publicApi: true}}
      pools:
        a10:
          gpu: {{models: [A10]}}
          maxNodes: 4
      workloads:
        llm:
          kind: deployment
          image: {IMAGE}
          replicas: 2
        train: {{kind: job, image: {IMAGE}}}
"""
STACK = """\
config:
  alicloud:region: cn-hangzhou
  gpupools:workloads:
    llm:
      image: registry.example.com/app:2
    train: null
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(project=PROJECT, stack=STACK):
        (tmp_path / "Pulumi.yaml").write_text(project)
        (tmp_path / "Pulumi.dev.yaml").write_text(stack)
        return [str(finding) for finding in check_file(tmp_path / "Pulumi.dev.yaml")[0]]

    return run


@pytest.mark.parametrize(
    ("default", "own", "merged"),
    [
        ({"image": "a", "gpus": 2}, {"image": "b"}, {"image": "b", "gpus": 2}),
        ({"workingDir": "/a"}, {"working_dir": "/b"}, {"workingDir": "/b"}),
        ({"gpus": 2, "image": "a"}, {"gpus": None}, {"image": "a"}),
        ({"args": ["a", "b"]}, {"args": ["c"]}, {"args": ["c"]}),
        ({"env": {"A_B": "1", "C": "1"}}, {"env": {"AB": "2", "C": None}}, {"env": {"A_B": "1", "AB": "2"}}),
        ({"env": {"A": {"secret": "s"}}}, {"env": {"A": "plain"}}, {"env": {"A": "plain"}}),
        # With no default to remove, a null keeps its own meaning.
        (
            {"overrides": {"spec": {"a": 1}}},
            {"overrides": {"spec": {"b": None}}},
            {"overrides": {"spec": {"a": 1, "b": None}}},
        ),
    ],
)
def test_a_stacks_sections_merge_by_key(default, own, merged):
    defaults = {"workloads": {"a-b": default, "ab": {"gpus": 1}}}
    read = stack_config({"gpupools:defaults": json.dumps(defaults), "gpupools:workloads": {"a-b": own}})
    assert read.sections == {"workloads": {"a-b": merged, "ab": {"gpus": 1}}} and not read.problems


@pytest.mark.parametrize("null", [None, ""], ids=["in a file", "from the engine"])
def test_a_null_removes_a_whole_section(null):
    assert stack_config({"gpupools:defaults": {"pools": {"a": {}}}, "gpupools:pools": null}).sections == {}


@pytest.mark.parametrize(
    ("project", "stack", "expected"),
    [
        (("maxNodes: 4", "maxNodes: x"), (), "Pulumi.yaml:10: error [invalid-config] a10: maxNodes"),
        (("replicas: 2", "replica: 2"), (), "Pulumi.yaml:15: error [invalid-config] llm: replica:"),
        (
            ("maxNodes: 4", "maxNodes: 4\n          minNodes: 3"),
            (),
            "Pulumi.yaml:11: warning [idle-minimum] a10",
        ),
        (
            (),
            ("image: registry.example.com/app:2", "replicas: x"),
            "Pulumi.dev.yaml:5: error [invalid-config] llm",
        ),
        (
            (),
            ("image: registry.example.com/app:2", "image: null"),
            "Pulumi.dev.yaml:5: error [invalid-config] llm",
        ),
        (
            ("      pools:", "      secrets: {a: b}\n      pools:"),
            (),
            "Pulumi.yaml:7: error [invalid-config]",
        ),
        (("      pools:", "      polcy: {}\n      pools:"), (), "Pulumi.yaml:7: error [invalid-config]"),
    ],
)
def test_a_finding_points_at_the_file_that_holds_the_key(check, project, stack, expected):
    assert check() == []
    [finding] = check(PROJECT.replace(*project or ("", "")), STACK.replace(*stack or ("", "")))
    assert finding.startswith(expected)


def test_a_stacks_key_that_drops_the_projects_settings_is_a_warning(check):
    head, _, sections = PROJECT.partition("  gpupools:defaults:\n    value:\n")
    keys = {f"gpupools:{name}": {"value": value} for name, value in yaml.safe_load(sections).items()}
    project = head + textwrap.indent(yaml.safe_dump(keys), "  ")
    own = STACK.partition("    llm:")[0] + f"    train: {{kind: job, image: {IMAGE}}}\n"
    [finding] = check(project, own)
    assert finding.startswith("Pulumi.dev.yaml:3: warning [hidden-config]")
    assert "drops llm. To merge them, move the project's under gpupools:defaults." in finding
    assert check(project, own + f"    llm: {{kind: deployment, image: {IMAGE}, replicas: 1}}\n") == []


def test_the_pytest_helper_and_the_review_merge_alike():
    defaults = {"pools": {"a10": pool(), "gone": pool()}, "policy": {"maxHourlyCost": 15}}
    values = config(pools={"a10": {"maxNodes": 1}, "gone": None}, defaults=defaults)
    run = assert_clean(GpuEnvironment.from_config, values)
    assert len(run.of_type("GpuNodePool")) == 1
    assert one(run, "NodePool", "gpu-a10").props["scalingConfig"]["maxSize"] == 1
    plan = plan_of(step("create", POOL, "p", None, raw_pool()))
    plan["config"]["gpupools:defaults"] = json.dumps(defaults)
    assert "over-budget" in {finding.rule for finding in report_of(plan).findings}


def test_the_manuals_pair_of_files_is_clean(check):
    project, stack = re.findall(r"```yml\n(.*?)```", (ROOT / "docs/stack-files.md").read_text(), re.S)
    assert check(f"name: app\nruntime: python\n{project}", stack) == []


@pytest.mark.slow
def test_the_schema_takes_defaults_partial_sections_and_nulls():
    schema = json.loads(schema_text())
    partial = {"config": {"gpupools:pools": {"a10": {"minNodes": None}}}}
    for document in (*map(yaml.safe_load, (PROJECT, STACK, (ROOT / "Pulumi.yaml").read_text())), partial):
        jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(PROJECT.replace("maxNodes", "maxNode")), schema)
