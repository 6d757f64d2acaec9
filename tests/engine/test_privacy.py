"""No credential enters the sandbox, and only its owner can read its cluster."""

import json
import os
import stat
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from gpupools.sandbox.control_plane.api import Api, ApiError
from gpupools.sandbox.control_plane.server import ControlPlane
from gpupools.sandbox.processes import Processes

CREDENTIALS = {
    name: f"made-up-{index}"
    for index, name in enumerate(
        [
            "AWS_SECRET_ACCESS_KEY",
            "AWS_PROFILE",
            "OSS_ACCESS_KEY_ID",
            "HUAWEICLOUD_SDK_AK",
            "ALICLOUD_SECRET_KEY",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "NEWCLOUD_API_TOKEN",
            "PULUMI_ACCESS_TOKEN",
        ]
    )
}
PROGRAM = """
import json, os, pathlib, pulumi

seen = {"variables": dict(os.environ), "key": pulumi.Config("alicloud").get("secretKey")}
pathlib.Path("seen.json").write_text(json.dumps(seen))
"""


@pytest.fixture
def credentials(monkeypatch):
    for name, value in {**CREDENTIALS, "TEAM": "vision"}.items():
        monkeypatch.setenv(name, value)


def test_a_program_gets_its_own_variables_and_no_credential(sandbox, credentials):
    box = sandbox("availability")
    (box.project / "__main__.py").write_text(PROGRAM)
    with box.config() as config:
        config["alicloud:secretKey"] = "made-up-in-config"
    with (box.project / "Pulumi.yaml").open("a") as project:
        project.write("config:\n  alicloud:accessKey: made-up-in-project\n")
    with (box.project / "Pulumi.dev.yaml").open("a") as stack:
        stack.write("environment: [cloud/login]\n")
    said = box.pulumi("preview").stderr
    seen = (box.project / "seen.json").read_text()
    assert "made-up" not in seen
    assert json.loads(seen)["variables"]["TEAM"] == "vision" and json.loads(seen)["key"]
    assert "GPUPOOLS_SANDBOX_ENV" in said and "does not open" in said


def test_kubectl_gets_no_credential(sandbox, credentials, tmp_path, monkeypatch):
    box = sandbox("availability")
    box.up()
    kubectl = tmp_path / "bin" / "kubectl"
    kubectl.parent.mkdir()
    kubectl.write_text("#!/bin/sh\nenv | grep -e made-up -e ^TEAM=\n")
    kubectl.chmod(0o700)
    monkeypatch.setenv("PATH", os.pathsep.join([str(kubectl.parent), os.environ["PATH"]]))
    assert box.kubectl("version") == "TEAM=vision\n"
    assert not [path for path in box.state.rglob("*") if path.is_socket()]


def test_the_only_port_is_the_api_servers_and_it_wants_the_owners_token(tmp_path):
    # Far longer than a socket's address may be.
    folder = tmp_path / ("deep" * 30)
    folder.mkdir(mode=0o755)
    with closing(Processes()) as processes:
        plane = ControlPlane(folder, processes)
        # The controllers make this account, so by then they have opened whatever they open.
        while not plane.api.if_present("GET", "/api/v1/namespaces/default/serviceaccounts/default"):
            plane.check_alive()
        servers = [p for p in psutil.Process().children() if str(folder) in " ".join(p.cmdline())]
        assert len(servers) == 4
        ports = [
            (server.name(), connection.laddr)
            for server in servers
            for connection in server.net_connections("inet")
            if connection.status == psutil.CONN_LISTEN
        ]
        assert [(name, address.ip) for name, address in ports] == [("kube-apiserver", "127.0.0.1")]
        with pytest.raises(ApiError, match="Unauthorized"):
            Api(ports[0][1].port, "", plane.certificate).call("GET", "/api/v1/secrets")
        sockets = {c.laddr for server in servers for c in server.net_connections("unix") if c.laddr}
        assert sockets and all(Path(folder, name).parent == folder for name in sockets)
        assert all(Path(folder, name).is_socket() for name in sockets)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
