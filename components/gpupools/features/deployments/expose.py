"""Tells what a Service's load balancer keeps from one update to the next."""

from gpupools.core.base.properties import Properties, at
from gpupools.core.clouds.exposure import balancer_settings
from gpupools.core.clouds.registry import BALANCERS
from gpupools.core.facts.exposure import ALLOW_FROM
from gpupools.core.specs.serving import ExposeSpec


def fixed_fields(expose: ExposeSpec | None, stored: Properties) -> list[str]:
    """Return the fields that a load balancer cannot change, so that the Service is made again.

    `stored` is the Service as the state has it. A CLB that was given no address type is public, so
    saying so changes nothing.
    """
    was_bare = at(stored, "spec", "type") == "LoadBalancer" and not balancer_settings(stored)
    keeps_address = expose and (expose.balancer == "nlb" or (was_bare and expose.type == "public"))
    keys = [] if keeps_address else [cloud.prefix + cloud.address_setting for cloud in BALANCERS]
    return ["spec.loadBalancerClass", *(f'metadata.annotations["{key}"]' for key in keys)]


def has_allow_list(expose: ExposeSpec, stored: Properties) -> bool:
    """Return whether the load balancer has a list of addresses that gpupools made.

    It keeps an emptied one after `allowFrom` is removed: the cloud controller detaches a list only some
    time after it is told to, and a list that is attached cannot be deleted.
    """
    was_nlb = at(stored, "spec", "loadBalancerClass") is not None
    had_one = at(stored, "metadata", "annotations", ALLOW_FROM) and was_nlb == (expose.balancer == "nlb")
    return bool(expose.allow_from or had_one)
