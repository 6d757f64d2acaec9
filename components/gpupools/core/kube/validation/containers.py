"""Checks one container: its ports, probes, environment, resources and security context."""

import re

from gpupools.core.base.field_path import Field
from gpupools.core.kube.quantities import amount_of
from gpupools.core.kube.validation.checks import (
    Check,
    Fault,
    Faults,
    between,
    distinct,
    each,
    every,
    exactly_one,
    fields,
    forbidden,
    matching,
    not_negative,
    one_of,
    required,
)
from gpupools.core.kube.validation.names import data_key, dns_label, dns_name, label_key, port_name

PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
port_number = between(1, 65535)
protocol = one_of("TCP", "UDP", "SCTP")

_STANDARD_RESOURCE = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.+")
_POD_FIELDS = re.compile(
    r"metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])"
    r"|spec\.(nodeName|host|serviceAccountName)|status\.(hostIP|podIP)s?"
)


def millis(quantity: Field) -> int | None:
    """Return a quantity in thousandths of its unit, such as 500 for "500m" and -2000 for "-2".

    Return None if the quantity is absent, unknown or malformed.
    """
    text = str(quantity.value).strip()
    amount = amount_of("cpu", text.removeprefix("-"))
    return -amount if amount and text.startswith("-") else amount


def _amount(entry: Field) -> Faults:
    amount = millis(entry) or 0
    if "/" in entry.key:
        yield from label_key(Field(entry.key, entry.path))
    elif not _STANDARD_RESOURCE.fullmatch(entry.key):
        yield Fault(
            entry, "is not a resource. Use cpu, memory, ephemeral-storage, or one like nvidia.com/gpu."
        )
    if amount < 0:
        yield Fault(entry, "must not be negative.")
    elif amount % 1000 and _is_device(entry.key):
        yield Fault(entry, "must be a whole number, since a device cannot be split this way.")


def _is_device(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def resources(requirements: Field) -> Faults:
    """Yield the faults of a container's `resources`: invalid entries, and requests at odds with limits."""
    requests, limits = (
        [] if requirements[bound].is_unknown else requirements[bound].entries()
        for bound in ("requests", "limits")
    )
    for entry in (*requests, *limits):
        yield from _amount(entry)
    for request in requests:
        limit = requirements["limits"][request.key]
        asked, most = millis(request), millis(limit)
        is_fixed = _is_device(request.key) or request.key.startswith("hugepages-")
        if is_fixed and not limit:
            yield Fault(request, "needs a limit of the same amount. Add it under limits.")
        elif asked is None or most is None:
            continue
        elif is_fixed and asked != most:
            yield Fault(request, "must equal its limit. Give both the same amount.")
        elif asked > most:
            yield Fault(request, "is above its limit. Lower it, or raise the limit.")


def port_or_name(port: Field) -> Faults:
    """Yield a fault unless a field is a valid port number or port name."""
    if port.text.isdecimal():
        yield Fault(port, "is a number in quotes, which reads as a port's name. Remove the quotes.")
    else:
        yield from every(port_number, port_name)(port)


def _variable(item: Field) -> Faults:
    yield from every(required, matching(r"[ -<>-~]+", 2**20, "printable ASCII without '='"))(item["name"])
    if item["value"].text and item["valueFrom"].is_set:
        yield Fault(item, "has both value and valueFrom. Remove one; in overrides, set it to null.")


def _pod_field(path: Field) -> Faults:
    if path.text and not _POD_FIELDS.fullmatch(path.text):
        yield Fault(path, "is not a field that a variable can take, such as metadata.name or status.podIP.")


def _probes(container: Field) -> Faults:
    names = [port["name"] for port in container["ports"]]
    for probe in filter(None, (container[key] for key in PROBES)):
        yield from exactly_one("exec", "httpGet", "tcpSocket", "grpc")(probe)
        if probe.key == "readinessProbe":
            yield from forbidden(probe["terminationGracePeriodSeconds"], "does not apply to readiness")
        elif (probe["successThreshold"].integer or 1) > 1:
            yield Fault(probe["successThreshold"], "must be 1, except in a readiness probe.")
        for port in (probe["httpGet"]["port"], probe["tcpSocket"]["port"]):
            is_name = port.text and not any(port_or_name(port))
            if is_name and not any(name.is_unknown or name.text == port.text for name in names):
                yield Fault(port, "names no port of the container, so the probe never passes.", certain=False)


def _security(context: Field) -> Faults:
    if context["privileged"].value is True and context["allowPrivilegeEscalation"].value is False:
        yield Fault(context["allowPrivilegeEscalation"], "cannot be false in a privileged container.")


def _profile(profile: Field) -> Faults:
    kind = profile["type"]
    yield from every(required, one_of("RuntimeDefault", "Unconfined", "Localhost"))(kind)
    if kind.text == "Localhost" and not profile["localhostProfile"]:
        yield Fault(profile["localhostProfile"], "is required, with Localhost. Add it.")
    elif kind.text not in ("Localhost", ""):
        yield from forbidden(profile["localhostProfile"], "applies only to Localhost")


_port = fields(
    name=port_name, containerPort=every(required, port_number), hostPort=between(0, 65535), protocol=protocol
)
_container = every(
    fields(
        name=every(required, dns_label),
        image=required,
        imagePullPolicy=one_of("Always", "IfNotPresent", "Never"),
        terminationMessagePolicy=one_of("File", "FallbackToLogsOnError"),
        ports=every(each(_port), lambda ports: distinct(port["name"] for port in ports)),
        resources=resources,
    ),
    _probes,
)
_handler = exactly_one("exec", "httpGet", "tcpSocket", "sleep")
_key_reference = fields(name=every(required, dns_name), key=every(required, data_key))

CHECKS: dict[str, Check] = {
    "containers": each(_container),
    "initContainers": each(_container),
    "env": each(_variable),
    "valueFrom": exactly_one("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"),
    "valueFrom.fieldRef": fields(fieldPath=every(required, _pod_field), apiVersion=one_of("v1")),
    "resourceFieldRef": fields(
        resource=matching(rf"(limits|requests)\.({_STANDARD_RESOURCE.pattern})", 63, "one like limits.cpu")
    ),
    "secretKeyRef": _key_reference,
    "configMapKeyRef": _key_reference,
    "envFrom": each(exactly_one("configMapRef", "secretRef")),
    "envFrom.configMapRef": fields(name=every(required, dns_name)),
    "envFrom.secretRef": fields(name=every(required, dns_name)),
    "postStart": _handler,
    "preStop": _handler,
    "exec": fields(command=required),
    "httpGet": fields(port=every(required, port_or_name), scheme=one_of("HTTP", "HTTPS")),
    "httpHeaders": each(fields(name=matching("[-A-Za-z0-9]+", 2**20, "made of letters, digits and '-'"))),
    "tcpSocket": fields(port=every(required, port_or_name)),
    "grpc": fields(port=port_number),
    "securityContext": _security,
    "seccompProfile": _profile,
    "appArmorProfile": _profile,
    "supplementalGroups": each(not_negative),
    **dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"], not_negative),
    **dict.fromkeys(
        "initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold".split(),
        not_negative,
    ),
}
