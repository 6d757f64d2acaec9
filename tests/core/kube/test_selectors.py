"""Selectors, pod affinity terms and rollout limits are read as Kubernetes reads them."""

import pytest

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.kube.pod_affinity import REQUIRED, read_constraints
from gpupools.core.kube.rollout import budget_count, deployment_rollout
from gpupools.core.kube.selectors import label_selector, map_selector, service_selector, string_map

CHAT = {"app": "chat"}


def expression(operator, *values, key="app"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "labels", "expected"),
    [
        (None, CHAT, False),
        ({}, CHAT, True),
        (UNKNOWN, CHAT, None),
        ({"matchLabels": UNKNOWN}, CHAT, None),
        ({"matchLabels": CHAT}, CHAT, True),
        ({"matchLabels": CHAT}, {}, False),
        ({"matchLabels": CHAT}, UNKNOWN, None),
        ({"matchLabels": CHAT}, {"app": UNKNOWN}, None),
        ({"matchLabels": {"tier": 1.0}}, {"tier": "1"}, True),
        ({"matchLabels": {"app": UNKNOWN, "tier": "web"}}, CHAT, False),
        (expression("In", UNKNOWN, "chat"), CHAT, True),
        (expression("NotIn", "chat"), {}, True),
        (expression("Exists"), {"app": UNKNOWN}, True),
        ({"matchLabels": CHAT, **expression("DoesNotExist")}, CHAT, False),
    ],
)
def test_a_label_selector_answers_yes_no_or_unknown(selector, labels, expected):
    assert label_selector(selector).matches(string_map(labels)) is expected


def test_an_empty_map_selects_everything_except_in_a_service():
    assert map_selector({}).matches(CHAT) is True
    assert service_selector({}).matches(CHAT) is False
    assert service_selector(CHAT).matches(CHAT) is True


@pytest.mark.parametrize(
    ("fields", "in_own", "in_staging"),
    [
        ({}, True, False),
        ({"namespaces": []}, True, False),
        ({"namespaces": ["staging"]}, False, True),
        ({"namespaces": [UNKNOWN]}, None, None),
        ({"namespaceSelector": {}}, True, True),
        ({"namespaceSelector": expression("In", "staging", key="kubernetes.io/metadata.name")}, False, True),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}, "namespaces": ["staging"]}, None, True),
        ({"mismatchLabelKeys": ["app"]}, False, False),
    ],
)
def test_a_term_selects_pods_in_its_namespaces(fields, in_own, in_staging):
    raw = {"labelSelector": {"matchLabels": CHAT}, "topologyKey": "zone", **fields}
    pod = {"metadata": {"labels": CHAT}, "spec": {"affinity": {"podAntiAffinity": {REQUIRED: [raw]}}}}
    (term,) = read_constraints(pod, "prod").anti_affinity
    assert (term.selects(CHAT, "prod"), term.selects(CHAT, "staging")) == (in_own, in_staging)


@pytest.mark.parametrize(
    ("strategy", "replicas", "expected"),
    [
        (None, 3, (1, 0)),
        (None, 10, (3, 2)),
        ({"type": "Recreate"}, 3, (0, 3)),
        ({"rollingUpdate": {"maxSurge": 0.0, "maxUnavailable": "10%"}}, 3, (0, 1)),
        ({"rollingUpdate": {"maxUnavailable": UNKNOWN}}, 3, (1, None)),
        (UNKNOWN, 3, (None, None)),
    ],
)
def test_surge_rounds_up_and_unavailability_down(strategy, replicas, expected):
    assert deployment_rollout(strategy, replicas) == expected


def test_a_disruption_budget_rounds_up():
    assert [budget_count(limit, 3) for limit in ("10%", 2.0, None, "1e308%")] == [1, 2, None, None]
