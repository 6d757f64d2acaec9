"""`gpupools adopt` refuses a file that is no exported state, and says why and what to do."""

import json

import pytest

from gpupools.cli.main import main

CLUSTER = "alicloud:cs/managedKubernetes:ManagedKubernetes"


@pytest.fixture
def adopt(tmp_path, capsys):
    def run(content):
        path = tmp_path / "state.json"
        path.write_bytes(content)
        status = main(["adopt", str(path)])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def export_of(*resources):
    return json.dumps({"version": 3, "deployment": {"resources": resources}})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\nerror: no stack selected", "is not JSON (line 2)"),
        (b"\x1f\x8b\x08\x08", "is not text"),
        (b"[1]", "it has no deployment"),
        (b'{"steps": []}', "it has no deployment"),
        (export_of({"type": CLUSTER}).encode(), "a resource has no URN"),
    ],
)
def test_what_is_no_export_is_refused_with_the_command_that_makes_one(adopt, content, cause):
    status, message = adopt(content)
    assert status == 2 and cause in message and "pulumi stack export > state.json" in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_is_read_in_any_encoding_that_a_shell_writes(adopt, encoding):
    inputs = {"name": "legacy", "vswitchIds": ["vsw-1"]}
    cluster = {"urn": f"urn:pulumi:dev::app::{CLUSTER}::old", "type": CLUSTER, "id": "c1", "inputs": inputs}
    status, stack_file = adopt(export_of(cluster).encode(encoding))
    assert status == 0 and "adopt: {resource: old}" in stack_file
