"""Stack files as people write them, through `gpupools check`."""

import json
import subprocess
import sys

import pytest

from gpupools.cli.main import main
from gpupools.core.stackfile.yaml_reader import MAX_BYTES

CLEAN = """\
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-j, cn-hangzhou-k]
    publicApi: true
  gpupools:pools:
    a10:
      instanceTypes: [ecs.gn7i-c8g1.2xlarge]
      maxNodes: 4
      labels: {tier: "1"}
      taints: ["scaler=gpu:NoSchedule"]
  gpupools:workloads:
    train: {sample: pytorch-examples, pool: [a10], nodeSelector: {tier: "1"}}
"""


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, project="name: app\nruntime: python\n"):
        (tmp_path / "Pulumi.yaml").write_text(project)
        (tmp_path / "Pulumi.dev.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        status = main(["check", "--format", "json", *flags])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_the_report_has_the_published_shape(check):
    status, report = check(CLEAN)
    assert status == 0
    assert report["hourlyCost"] == {"min": 0, "steady": 0, "max": 38.13, "currency": "CNY"}
    [finding] = report["findings"]
    assert finding.pop("message").startswith("a stock-out")
    place = {"file": "Pulumi.dev.yaml", "line": 8}
    assert finding == {"rule": "single-instance-type", "severity": "warning", "target": "a10", **place}
    assert check(CLEAN, "--strict")[0] == 1


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "key case": CLEAN.replace("maxNodes", "MaxNodes")
    .replace("publicApi", "public_api")
    .replace(":pools", ":Pools"),
    "value case": CLEAN.replace("NoSchedule", "noschedule")
    .replace("ecs.gn7i", "ECS.GN7I")
    .replace("[a10]", "[A10]"),
    "quoted": CLEAN.replace(": 4", ': "4"').replace("true", '"true"'),
    "numbers as labels": CLEAN.replace('"1"', "1"),
    "one for a list": CLEAN.replace("[a10]", "a10").replace(
        "[ecs.gn7i-c8g1.2xlarge]", "ecs.gn7i-c8g1.2xlarge"
    ),
    "anchors": CLEAN.replace("      maxNodes: 4", "      <<: {maxNodes: 4, labels: {tier: other}}")
    .replace('labels: {tier: "1"}', 'labels: &tier {tier: "1"}')
    .replace('nodeSelector: {tier: "1"}', "nodeSelector: *tier"),
    "other programs' keys": CLEAN + "  app:pools: [1]\n  other:token: {secure: v1:abc}\nencryptionsalt: x\n",
    "empty keys": CLEAN + "  gpupools:policy:\n  gpupools:secrets: {}\n",
    "document marks": CLEAN + "...\n---\n",
}


@pytest.mark.parametrize("variant", SAME)
def test_gives_the_clean_files_result(check, variant):
    assert check(SAME[variant]) == check(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("publicApi: true", "publicApi: true\n    version: 1.30", 6, 'Put it in quotes: "1.30"'),
        ('labels: {tier: "1"}', "labels: {tier: 1.10}", 10, "reads 1.10 as the number 1.1"),
        ('labels: {tier: "1"}', "labels: {tier: 0755}", 10, "reads 0755 as the number 493"),
        ("maxNodes: 4", "maxNodes: 010", 9, "octal number 8"),
        ("maxNodes: 4", "maxNodes: 4\n      maxNodes: 5", 10, "maxNodes is given twice"),
        ("maxNodes", "maxNdoes", 9, "Did you mean maxNodes?"),
        ("gpupools:workloads", "gpupools:workload", 12, "Did you mean gpupools:workloads?"),
        ("gpupools:workloads", "gpupool:workloads", 12, "Did you mean gpupools:workloads?"),
        ("  gpupools:workloads", "gpupools:workloads", 12, "Indent it under config"),
        ("[a10]", "[a100]", 13, "Did you mean a10?"),
        ("NoSchedule", "NoSchedul", 11, "Did you mean NoSchedule?"),
        ("cn-hangzhou-k]", "cn-shanghai-k]", 4, "Did you mean cn-hangzhou-k?"),
        ("      maxNodes", "\tmaxNodes", 9, "not tabs"),
        ("maxNodes: 4", "maxNodes: *four", 9, "names no finished anchor"),
        ("  gpupools:workloads", "---\n  gpupools:workloads", 12, "ignores everything after"),
        ("pool: [a10]", "env: {T: {secure: v1:ciphertext}}", 13, "Move it under gpupools:secrets"),
        ("maxNodes: 4", "maxNodes:\u00a04", 10, "no-break"),
        ("config:\n", "```yaml\nconfig:\n", 1, "Markdown fence"),
        ("  alicloud:region: cn-hangzhou\n", "", 1, "Add alicloud:region: cn-hangzhou"),
    ],
)
def test_what_is_wrong_gets_its_line_cause_and_fix(check, old, new, line, expected):
    status, report = check(CLEAN.replace(old, new))
    [error] = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert (status, error["rule"], error["file"], error["line"]) == (
        1,
        "invalid-config",
        "Pulumi.dev.yaml",
        line,
    )
    assert expected in error["message"] and "ciphertext" not in json.dumps(report)


@pytest.mark.parametrize(("value", "lines"), [("hunter2", [16]), ("{secure: v1:b}", [])])
def test_a_secret_that_is_not_encrypted(check, value, lines):
    report = check(f"{CLEAN}  gpupools:secrets:\n    a: {{secure: v1:a}}\n    b: {value}\n")[1]
    assert [finding["line"] for finding in report["findings"] if finding["rule"] == "plain-secret"] == lines
    assert "hunter2" not in json.dumps(report)


def test_a_stacks_key_replaces_the_projects_key_whole(check):
    project = "name: app\nruntime: python\nconfig:\n  gpupools:policy:\n    value:\n      maxHourlyCost: 1\n"
    error = check(CLEAN, project=project)[1]["findings"][0]
    assert (error["rule"], error["file"], error["line"]) == ("over-budget", "Pulumi.yaml", 6)
    assert check(CLEAN + "  gpupools:policy: {waivers: []}\n", project=project)[0] == 0


def test_a_project_named_gpupools_may_leave_out_the_namespace(check):
    assert check(CLEAN.replace("gpupools:", ""), project="name: gpupools\nruntime: python\n") == check(CLEAN)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("#" * (MAX_BYTES + 1), "larger than 5 MB"),
        ("a: " + "[" * 100_000, "nested more than 50"),
        (LAUGHS, "500,000 values"),
        ("a: &a [*a]", "no finished anchor"),
        (b"config: \xff\xfe\x00", "Save the file as UTF-8"),
        ("- a list", "must be a map"),
        ("", "is no stack file: it is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_limits_and_files_that_are_no_stack(check, content, expected):
    status, report = check(content)
    assert status == 1 and expected in report["findings"][0]["message"]
    assert report["hourlyCost"]["max"] is None


def test_a_missing_file_is_a_wrong_call(capsys):
    assert main(["check", "nowhere.yaml"]) == 2
    assert capsys.readouterr().err == "gpupools check: nowhere.yaml: No such file or directory.\n"


def test_github_annotations_cannot_be_forged_by_a_name(check, capsys, monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    check(CLEAN.replace("    train:", '    "x,y\\n::error::100%":'))
    assert main(["check", "--format", "github"]) == 1
    commands = [line for line in capsys.readouterr().out.splitlines() if line.startswith("::")]
    assert len(commands) == 2
    assert commands[0].startswith("::error file=Pulumi.dev.yaml,line=13,title=")
    assert "invalid-config (x%2Cy %3A%3Aerror%3A%3A100%25)::" in commands[0]


def test_check_imports_no_pulumi_sdk(check):
    check(CLEAN)
    code = "import sys, gpupools.cli.main as m; m.main(['check']); "
    code += "print([name for name in sys.modules if 'pulumi' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\n[]\n")
