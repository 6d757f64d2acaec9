"""A server's load balancer, as each cloud's controller reads it from the Service."""

import json
from typing import Any, NamedTuple

from gpupools.core.base.properties import Properties, at, compact
from gpupools.core.facts.exposure import ALLOW_FROM, EVERYONE, balancer_settings
from gpupools.core.specs.serving import ExposeSpec

_ALIBABA = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
_HUAWEI = "kubernetes.io/elb."
ZONE_MAPS = f"{_ALIBABA}zone-maps"
_TLS_PORT = 443
# The most that Alibaba's TCP listeners allow. An answer that is not streamed is silent until it is whole.
_IDLE_SECONDS = "900"


class Balancer(NamedTuple):
    annotations: Properties
    port: int | None = None  # Where it differs from the server's.
    kind: str | None = None  # The Service's loadBalancerClass.


def fixed_fields(expose: ExposeSpec | None, stored: Properties) -> list[str]:
    """Return the fields that a load balancer cannot change, so that the Service is made again.

    `stored` is the Service as the state has it. A CLB that was given no address type is public, so
    saying so changes nothing.
    """
    was_bare = at(stored, "spec", "type") == "LoadBalancer" and not balancer_settings(stored)
    keeps_address = expose and (expose.balancer == "nlb" or (was_bare and expose.type == "public"))
    keys = [] if keeps_address else [f"{_ALIBABA}address-type", f"{_HUAWEI}autocreate"]
    return ["spec.loadBalancerClass", *(f'metadata.annotations["{key}"]' for key in keys)]


def _prefixed(prefix: str, settings: Properties) -> Properties:
    return {prefix + key: value for key, value in compact(settings).items()}


def has_allow_list(expose: ExposeSpec, stored: Properties) -> bool:
    """Whether the load balancer has a list of ours.

    It keeps an emptied one after `allowFrom` is removed: the cloud controller detaches a list only some
    time after it is told to, and a list that is attached cannot be deleted.
    """
    was_nlb = at(stored, "spec", "loadBalancerClass") is not None
    had_one = at(stored, "metadata", "annotations", ALLOW_FROM) and was_nlb == (expose.balancer == "nlb")
    return bool(expose.allow_from or had_one)


def alibaba_balancer(expose: ExposeSpec, zone_maps: Any, allow_list: Any) -> Balancer:
    """`allow_list` is the id of an ACL or a security group, or None."""
    has_tls, is_nlb = expose.certificate_id is not None, expose.balancer == "nlb"
    if is_nlb:
        settings = {"zone-maps": zone_maps, "idle-timeout": _IDLE_SECONDS}
    else:
        # The most that a CLB allows a request under TLS.
        settings = {"request-timeout": "180"} if has_tls else {"established-timeout": _IDLE_SECONDS}
    settings["address-type"] = "internet" if expose.type == "public" else "intranet"
    if has_tls:
        settings["protocol-port"] = f"{'tcpssl' if is_nlb else 'https'}:{_TLS_PORT}"
        settings["cert-id"] = expose.certificate_id
    ranges = {}
    if allow_list is not None:
        acl = {"acl-status": "on", "acl-type": "white", "acl-id": allow_list}
        settings |= {"security-group-ids": allow_list} if is_nlb else acl
        ranges = {ALLOW_FROM: ",".join(expose.allow_from) or EVERYONE}
    return Balancer(
        {**_prefixed(_ALIBABA, settings), **ranges, **expose.annotations},
        _TLS_PORT if has_tls else None,
        "alibabacloud.com/nlb" if is_nlb else None,
    )


def huawei_balancer(expose: ExposeSpec, name: str) -> Balancer:
    """A shared ELB, since a dedicated one needs flavours that differ by region."""
    has_tls = expose.certificate_id is not None
    public = {
        "type": "public",
        "bandwidth_name": name,
        "bandwidth_chargemode": "traffic",
        "bandwidth_size": 100,
        "bandwidth_sharetype": "PER",
        "eip_type": "5_bgp",
    }
    created = json.dumps(public if expose.type == "public" else {"type": "inner"})
    settings = {
        "class": "union",
        "autocreate": None if f"{_HUAWEI}id" in expose.annotations else created,
        "protocol-port": f"https:{_TLS_PORT}" if has_tls else None,
        "cert-id": expose.certificate_id,
    }
    # Only a dedicated one takes a timeout.
    if expose.annotations.get(f"{_HUAWEI}class") == "performance":
        settings["keepalive_timeout"] = _IDLE_SECONDS
    return Balancer({**_prefixed(_HUAWEI, settings), **expose.annotations}, _TLS_PORT if has_tls else None)
