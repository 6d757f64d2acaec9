"""An NLB is given only the zones that it can use, and one that works is left as it is."""

import pytest

from gpupools import GpuEnvironment
from gpupools.core.clouds.ack.balancers import AlibabaBalancers
from gpupools.runtime import previous_state
from support import ZONES, Cloud, config, deploy, deployment, findings, one, pool, update

ZONE_MAPS = f"{AlibabaBalancers.prefix}zone-maps"


def zones(letters):
    return [f"cn-hangzhou-{letter}" for letter in letters]


def exposed(letters, cluster=None, **expose):
    servers = {name: deployment(port=80, replicas=1, expose={"type": "internal", **expose}) for name in "ab"}
    pools = {"a10": pool(adopt={"id": "np1"})} if cluster else None
    return config({"zones": zones(letters), **(cluster or {})}, pools, servers)


class Offering(Cloud):
    """Offers NLBs in the zones with these letters. With None, it denies the look-up."""

    def __init__(self, letters):
        super().__init__()
        self.letters, self.asked = letters, 0

    def call(self, args):
        if ":nlb/" not in args.token:
            return super().call(args)
        self.asked += 1
        if self.letters is None:
            return {}, [("", "Forbidden.NoPermission")]
        return {"zones": [{"zoneId": zone} for zone in zones(self.letters)]}


def mapped(run):
    return sorted(AlibabaBalancers().mapped_zones(one(run, "Service", "gpu-a").props))


def leave(monkeypatch, run, *, has_address=True):
    outputs = {"status": {"loadBalancer": {"ingress": [{"hostname": "nlb.example.com"}] * has_address}}}
    state = {
        r.urn: {"type": r.type, "parent": r.parent, "inputs": r.props, "outputs": outputs}
        for r in run.resources
    }
    monkeypatch.setattr(previous_state, "_exported", lambda: state)


@pytest.mark.parametrize(("offered", "expected"), [("gjk", "jk"), ("ijk", "ijk"), ("", "ijk"), (None, "ijk")])
def test_a_zone_is_left_out_only_if_the_cloud_says_so_and_it_is_asked_once(offered, expected):
    cloud = Offering(offered)
    assert mapped(deploy(exposed("ijk"), cloud)) == zones(expected) and cloud.asked == 1


@pytest.mark.parametrize("first", ["jk", "ijk"])
@pytest.mark.parametrize("later", ["", None, "k"])
def test_no_answer_changes_an_nlb_that_works(monkeypatch, first, later):
    leave(monkeypatch, deploy(exposed("ijk"), Offering(first)))
    assert mapped(deploy(exposed("ijk"), Offering(later))) == zones(first)


def test_an_nlb_that_never_got_its_address_loses_the_zone_that_lacks_nlbs(monkeypatch):
    leave(monkeypatch, deploy(exposed("ijk"), Offering(None)), has_address=False)
    assert mapped(deploy(exposed("ijk"), Offering("jk"))) == zones("jk")


def test_a_zone_that_is_added_is_mapped_even_with_no_answer(monkeypatch):
    leave(monkeypatch, deploy(exposed("jk"), Offering(None)))
    assert mapped(deploy(exposed("ijk"), Offering(None))) == zones("ijk")


def test_fewer_than_two_zones_are_refused_with_the_ways_out():
    [error] = update(GpuEnvironment.from_config, exposed("jk"), Offering("gk")).findings
    assert error.severity == "error"
    assert (
        "not offered in cn-hangzhou-j. Add one of cn-hangzhou-g, or give expose balancer: clb"
        in error.message
    )


@pytest.mark.parametrize("expose", [{"balancer": "clb"}, {"annotations": {ZONE_MAPS: "a:vsw-1,b:vsw-2"}}])
def test_the_cloud_is_not_asked_where_its_answer_would_not_count(expose):
    cloud = Offering("k")
    assert deploy(exposed("jk", **expose), cloud).of_type("Service") and cloud.asked == 0


ADOPTED = {"adopt": {"id": "c1"}}
SWITCHES = {"network": {"vpcId": "vpc-1", "vswitchIds": dict(zip(ZONES, ("vsw-1", "vsw-2"), strict=True))}}


@pytest.mark.parametrize(
    ("cluster", "annotations", "is_nlb"),
    [
        (ADOPTED, {}, False),
        ({**ADOPTED, **SWITCHES}, {}, True),
        (ADOPTED, {f"{AlibabaBalancers.prefix}id": "nlb-1"}, True),
    ],
)
def test_an_adopted_cluster_gets_an_nlb_only_if_its_vswitches_are_known(cluster, annotations, is_nlb):
    run = deploy(exposed("jk", cluster, annotations=annotations))
    assert ("loadBalancerClass" in one(run, "Service", "gpu-a").props["spec"]) == is_nlb


def test_asking_for_an_nlb_on_an_adopted_cluster_with_no_vswitches_is_refused():
    assert any(
        "needs an NLB" in finding.message for finding in findings(exposed("jk", ADOPTED, balancer="nlb"))
    )
