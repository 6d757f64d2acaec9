"""This rule judges whether a model server listens where its probes and its Service look for it."""

from collections.abc import Iterator

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, Unchecked, rule
from gpupools.features.models.flags import DEFAULT_PORTS
from gpupools.features.models.placed_servers import readable_servers
from gpupools.features.models.server_containers import Server

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def _ports_of(container: Properties) -> dict[str, str]:
    """Map each declared port's name and number to the number, as in {"http": "8000", "8000": "8000"}."""
    ports = [(at(port, "name"), str(at(port, "containerPort"))) for port in items_at(container, "ports")]
    return {str(key): number for name, number in ports for key in (name, number) if key}


def _probed_ports(container: Properties) -> list[str]:
    ports = (at(container, probe, kind, "port") for probe in _PROBES for kind in ("httpGet", "tcpSocket"))
    return [_ports_of(container).get(str(port), str(port)) for port in ports if port]


def _sidecar_ports(server: Server) -> set[str]:
    spec = at(server.pod.template, "spec")
    containers = (*items_at(spec, "containers"), *items_at(spec, "initContainers"))
    return {port for other in containers if other != server.container for port in _ports_of(other).values()}


def _mismatch(server: Server, port: int, problem: str, expected: str) -> Found:
    default = "" if "port" in server.flags.values else " by default"
    change = f"set port: {port}" if server.pod.ours else f"use {port} there"
    message = f"{server.title} listens on port {port}{default}, but {problem}."
    return Found(server.pod, f"{message} Either pass --port {expected}, or {change}.", "port")


def _judge(server: Server) -> Iterator[Found]:
    flags = server.flags
    # A proxy beside the server may be what answers.
    proxied = _sidecar_ports(server)
    probed = [port for port in _probed_ports(server.container) if port not in proxied]
    declared = list(_ports_of(server.container).values())
    if not (probed or declared):
        return
    port = flags.count("port", DEFAULT_PORTS[flags.server])
    if port is None or UNKNOWN in (probed or declared):
        yield Unchecked(server.pod, f"{server.title}'s port, or its probes', is not known yet.", "port")
        return
    if missed := next((other for other in probed if other != str(port)), None):
        yield _mismatch(server, port, f"the probes ask {missed}, so the pod never becomes ready", missed)
    elif not probed and not proxied and str(port) not in declared:
        yield _mismatch(server, port, f"the container declares {declared[0]}", declared[0])
    host = flags.values.get("host", "127.0.0.1" if flags.server == "sglang" else "")
    if probed and host in ("127.0.0.1", "localhost", "::1"):
        message = f"{server.title} listens only on {host}, where no probe or Service reaches it."
        yield Found(server.pod, f"{message} Pass --host 0.0.0.0.", "args")


@rule(
    "wrong-port",
    why="A model server listens on a port or address that its probes miss",
    fix="Make `port` and `--port` agree",
)
def wrong_port(facts: Facts) -> Reports:
    for placed in readable_servers(facts):
        values = placed.server.flags.values
        serves_http = "headless" not in values and values.get("rank", "0") == "0"
        if placed.is_alone and serves_http:
            yield from _judge(placed.server)
