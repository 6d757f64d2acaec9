"""Checks the specs of Services."""

import ipaddress

from gpupools.core.base.field_path import Field
from gpupools.core.kube.validation.checks import (
    Fault,
    Faults,
    between,
    distinct,
    each,
    every,
    fields,
    forbidden,
    one_of,
    required,
)
from gpupools.core.kube.validation.containers import port_number, port_or_name, protocol
from gpupools.core.kube.validation.names import dns_label, labels

_NODE_PORTS = range(30000, 32768)


def _range(field: Field) -> Faults:
    if not field.text:
        return
    try:
        ipaddress.ip_network(field.text.strip() if "/" in field.text else "", strict=False)
    except ValueError:
        yield Fault(field, "must be a range such as 192.0.2.0/24.")


def _target(port: Field) -> Faults:
    # A targetPort of 0 is valid, and means the same number as `port`.
    return iter(()) if port.integer == 0 else port_or_name(port)


def _node_port(port: Field) -> Faults:
    yield from between(0, 65535)(port)
    if 0 < (port.integer or 0) <= 65535 and port.integer not in _NODE_PORTS:
        yield Fault(port, "is outside the usual range of node ports, 30000 to 32767.", certain=False)


_own_fields = fields(
    type=one_of("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"),
    selector=labels,
    sessionAffinity=one_of("None", "ClientIP"),
    externalTrafficPolicy=one_of("Cluster", "Local"),
    internalTrafficPolicy=one_of("Cluster", "Local"),
    loadBalancerSourceRanges=each(_range),
    ports=each(
        fields(
            name=dns_label,
            port=every(required, port_number),
            protocol=protocol,
            targetPort=_target,
            nodePort=_node_port,
        )
    ),
)


def _by_type(spec: Field, kind: str) -> Faults:
    is_headless = spec["clusterIP"].text == "None" or any(ip.text == "None" for ip in spec["clusterIPs"])
    if kind == "ExternalName":
        yield from required(spec["externalName"])
    elif not is_headless and not spec["clusterIP"].is_unknown:
        yield from required(spec["ports"])
    if is_headless and kind in ("NodePort", "LoadBalancer"):
        yield Fault(spec["clusterIP"], f"cannot be None in a {kind} Service. Remove it.")
    if kind != "LoadBalancer":
        for key in ("loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"):
            yield from forbidden(spec[key], "applies only to a LoadBalancer")
    if kind == "ClusterIP":
        for port in (port["nodePort"] for port in spec["ports"] if port["nodePort"].integer):
            yield Fault(port, "needs the type NodePort or LoadBalancer.")
        if not spec["externalIPs"]:
            yield from forbidden(spec["externalTrafficPolicy"], "needs the type NodePort or LoadBalancer")


def service(spec: Field) -> Faults:
    """Yield the faults of a Service's spec."""
    ports = list(spec["ports"])
    yield from _own_fields(spec)
    yield from distinct(port["name"] for port in ports)
    yield from distinct(port["port"] for port in ports if port["protocol"].value in (None, "TCP"))
    for name in (port["name"] for port in ports if len(ports) > 1 and port["name"].value in (None, "")):
        yield Fault(name, "is required where a Service has several ports. Add it.")
    if not spec["type"].is_unknown:
        yield from _by_type(spec, spec["type"].text or "ClusterIP")
