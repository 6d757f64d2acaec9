"""Checks a pod's own fields, and what must agree between its containers and volumes."""

from collections.abc import Iterable

from gpupools.core.base.field_path import Field
from gpupools.core.kube.validation.checks import (
    Fault,
    Faults,
    distinct,
    fields,
    forbidden,
    one_of,
    positive,
    required,
)
from gpupools.core.kube.validation.containers import PROBES
from gpupools.core.kube.validation.names import dns_label, dns_name
from gpupools.core.kube.validation.volumes import mounts

_DEFAULT_GRACE_SECONDS = 30
_own_fields = fields(
    containers=required,
    restartPolicy=one_of("Always", "OnFailure", "Never"),
    dnsPolicy=one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    preemptionPolicy=one_of("PreemptLowerPriority", "Never"),
    activeDeadlineSeconds=positive,
    hostname=dns_label,
    subdomain=dns_label,
    nodeName=dns_name,
    serviceAccountName=dns_name,
    priorityClassName=dns_name,
    runtimeClassName=dns_name,
    securityContext=fields(fsGroupChangePolicy=one_of("Always", "OnRootMismatch")),
)


def _init_container(container: Field) -> Faults:
    if not container["restartPolicy"]:
        for key in (*PROBES, "lifecycle"):
            yield from forbidden(container[key], "needs restartPolicy: Always in an init container")


def _host_ports(spec: Field) -> Faults:
    ports = [port for container in spec["containers"] for port in container["ports"]]
    tcp_ports = (port for port in ports if port["protocol"].value in (None, "TCP") and not port["hostIP"])
    yield from distinct(port["hostPort"] for port in tcp_ports)
    for port in ports if spec["hostNetwork"].value is True else ():
        outer, inner = port["hostPort"].integer, port["containerPort"].integer
        if outer and inner and outer != inner:
            yield Fault(port["hostPort"], "must equal containerPort, with hostNetwork.")


def _sleeps(spec: Field, container: Field) -> Faults:
    grace = spec["terminationGracePeriodSeconds"]
    longest = grace.integer if grace else _DEFAULT_GRACE_SECONDS
    for seconds in (hook["sleep"]["seconds"] for hook in container["lifecycle"].entries()):
        if longest is not None and (seconds.integer or 0) > max(longest, 0):
            yield Fault(seconds, "is longer than the pod's terminationGracePeriodSeconds. Raise that.")


def pod(spec: Field, more_volumes: Iterable[Field] = ()) -> Faults:
    """Yield the faults of a pod's spec. `more_volumes` are the names of volumes that its controller adds."""
    yield from _own_fields(spec)
    containers = [*spec["containers"], *spec["initContainers"]]
    volumes = [*(volume["name"] for volume in spec["volumes"]), *more_volumes]
    yield from distinct(container["name"] for container in containers)
    for container in containers:
        yield from mounts(container, volumes)
        yield from _sleeps(spec, container)
    for container in spec["initContainers"]:
        yield from _init_container(container)
    yield from _host_ports(spec)
    yield from forbidden(spec["ephemeralContainers"], "can be added only to a running pod")
    if spec["dnsPolicy"].text == "None":
        yield from required(spec["dnsConfig"]["nameservers"])
    if spec["hostPID"].value is True and spec["shareProcessNamespace"].value is True:
        yield Fault(spec["shareProcessNamespace"], "cannot go with hostPID. Remove one.")
