"""Holds the rule that a Service asks for a load balancer that its cloud can make."""

from gpupools.core.clouds.registry import CCE
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, rule


@rule(
    "refused-balancer",
    severity="error",
    scope="resource",
    why="A Service asks for a dedicated ELB, and neither names one nor says in which zones to make it",
    fix="Add the annotation `kubernetes.io/elb.id`, or an `autocreate` with `available_zone`",
)
def refused_balancer(facts: Facts) -> Reports:
    for service in (obj for obj in facts.objects if obj.kind == "Service"):
        if refusal := CCE.balancers.refusal(service.manifest):
            yield Found(service, refusal, "expose.annotations")
