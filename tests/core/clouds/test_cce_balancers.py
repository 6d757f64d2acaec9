"""A load balancer on CCE waits for a slow answer, and is one that CCE can make."""

import json

import pytest

from gpupools.stack.rules import RULES
from support import CCE, PI2, config, deployment, environment, findings, pool, verdicts
from support.stacks import facts_of, raw

ELB = "kubernetes.io/elb."
DEDICATED = {f"{ELB}class": "performance"}
IN_A_ZONE = {"type": "inner", "available_zone": ["cn-north-4a"], "l4_flavor_name": "L4_flavor.elb.s1.small"}


def exposed(**expose):
    return config(CCE, {"t4": pool(PI2)}, {"web": deployment(port=80, expose={"type": "internal", **expose})})


@pytest.mark.parametrize(
    ("expose", "idle", "answer"),
    [
        ({}, "900", None),
        ({"certificateId": "cert-1"}, "900", "300"),
        ({"annotations": {f"{ELB}protocol-port": "http:80"}}, "900", "300"),
        ({"certificateId": "cert-1", "annotations": {f"{ELB}member_timeout": "90"}}, "900", "90"),
        ({"annotations": {f"{ELB}keepalive_timeout": "4000"}}, "4000", None),
    ],
)
def test_a_listener_waits_for_an_answer_that_is_not_streamed(expose, idle, answer):
    [service] = [obj for obj in environment(exposed(**expose)).facts.objects if obj.kind == "Service"]
    written = service.manifest["metadata"]["annotations"]
    assert (written.get(f"{ELB}keepalive_timeout"), written.get(f"{ELB}member_timeout")) == (idle, answer)


@pytest.mark.parametrize(
    ("more", "is_refused"),
    [
        ({}, True),
        ({f"{ELB}autocreate": '{"type": "inner"}'}, True),
        ({f"{ELB}autocreate": json.dumps(IN_A_ZONE)}, False),
        ({f"{ELB}id": "elb-1"}, False),
    ],
)
def test_a_dedicated_load_balancer_needs_its_id_or_its_zones(more, is_refused):
    annotations, expected = (
        {**DEDICATED, **more},
        {("refused-balancer", "error", "web")} if is_refused else set(),
    )
    errors = [
        finding for finding in findings(exposed(annotations=annotations)) if finding.severity == "error"
    ]
    assert verdicts(errors) == expected
    service = raw("v1", "Service", "web", {"type": "LoadBalancer"}, {"annotations": annotations})
    assert verdicts(RULES["refused-balancer"](facts_of(config(CCE, {}), service))) == expected
