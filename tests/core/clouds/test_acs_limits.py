"""A GPU-HPN pod's requests must equal its limits only if it is sent through ACK."""

import pytest

from gpupools.stack.rules import RULES
from support import config, reservation, verdicts
from support.stacks import facts_of, raw_deployment, template

THROUGH_ACK = {"alibabacloud.com/acs": "true"}


def judged(cluster, labels, request="2", is_known=True):
    pod = template("w", {"nvidia.com/gpu": "1", "cpu": "4"})
    pod["metadata"]["labels"] |= {"alibabacloud.com/compute-class": "gpu-hpn", **labels}
    resources = {"requests": {"cpu": request}, "limits": {"cpu": "4"}}
    pod["spec"]["containers"].append({"name": "more", "image": "example.com/a:1", "resources": resources})
    facts = facts_of(config(cluster, {"p": reservation()}), raw_deployment("w", pod))
    if not is_known:
        facts.clusters, facts.pools = {}, []
    return verdicts([*RULES["invalid-config"](facts), *RULES["unequal-limit"](facts)])


@pytest.mark.parametrize("labels", [{}, THROUGH_ACK])
def test_in_an_acs_cluster_it_is_a_warning(labels):
    assert judged({"kind": "acs"}, labels) == {("unequal-limit", "warning", "w")}
    assert judged({"kind": "acs"}, labels, "4000m") == set()


@pytest.mark.parametrize("labels", [{}, THROUGH_ACK])
def test_through_ack_it_is_an_error(labels):
    assert judged({}, labels) == {("invalid-config", "error", "w")}
    assert judged({}, labels, "4000m") == set()


def test_where_the_cluster_is_unknown_the_pods_label_tells():
    assert judged({}, THROUGH_ACK, is_known=False) == {("invalid-config", "error", "w")}
    assert judged({}, {}, is_known=False) == {("unequal-limit", "warning", "w")}
