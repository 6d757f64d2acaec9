"""New CCE pools rank alike, and a pool that exists keeps its priorities and its flavours."""

import copy

import pytest

from gpupools import CceCluster, GpuEnvironment, GpuJob, GpuNodePool
from gpupools.core.catalog import machines
from gpupools.core.catalog.machines import Machine
from gpupools.runtime import previous_state
from support import CCE, PI2, config, findings, job, message, pool, update, verdicts
from support.plans import Account, states_of

pytestmark = pytest.mark.slow

V100 = ["p2v.2xlarge.8", "p2s.2xlarge.8"]
T4 = [*PI2, "g6.4xlarge.4", "g6.10xlarge.7"]  # What `gpu` picks for a new pool.
BY_GPU = {"gpu": {"models": ["T4"]}, "maxNodes": 4}
ONE_ZONE = {"zones": CCE["zones"][:1]}


class Idle(Account):
    def call(self, args):
        return {**super().call(args), "currentNodeCount": 0}


class Busy(Account):
    def call(self, args):
        return {**super().call(args), "currentNodeCount": 2}


def stack(workloads=None, sections=None, **pools):
    return config(CCE, pools, workloads, **(sections or {}))


def priorities(props):
    groups = [group["spec"] for group in props.get("extensionScaleGroups", [])]
    others = {group["flavor"]: group["autoscaling"]["extensionPriority"] for group in groups}
    return {**others, props["flavorId"]: props["priority"]}


def sent(state, name="t4"):
    [entry] = [e for urn, e in state.items() if urn.endswith(f":NodePool::gpu-{name}")]
    return entry["inputs"]


@pytest.fixture
def up(monkeypatch):
    """Run a stack against the state that the last run left, and return the new state."""
    monkeypatch.setattr("support.plans.Account", Idle)

    def run(values, program=GpuEnvironment.from_config):
        state = {urn: {**entry, "id": "id"} for urn, entry in states_of(values, program).items()}
        monkeypatch.setattr(previous_state, "_exported", lambda: state)
        return state

    return run


@pytest.fixture
def released(up):
    """Leave the state that release 0.2 left: it counted priorities up from 1, and noted no choices."""

    def leave(**pools):
        state = up(stack(**pools))
        for entry in state.values():
            entry["inputs"].get("note", {}).pop("choices", None)
            entry["inputs"].get("note", {}).pop("overridden", None)
        for name, fields in pools.items():
            props, types, overrides = sent(state, name), fields["instanceTypes"], fields.get("overrides", {})
            if "priority" not in overrides:
                props["priority"] = len(types) - types.index(fields.get("primaryType", min(types, key=size)))
            for group in [] if "extensionScaleGroups" in overrides else props.get("extensionScaleGroups", []):
                rank = len(types) - types.index(group["spec"]["flavor"])
                group["spec"]["autoscaling"]["extensionPriority"] = rank
        return copy.deepcopy(state)

    return leave


def size(flavour):
    return machines.size_order(machines.Catalog().get(flavour, "huaweicloud"))


def test_new_pools_count_down_from_the_same_priority(up):
    state = up(stack(t4=pool(PI2[:1]), v100=pool(V100[::-1])))
    assert priorities(sent(state)) == {PI2[0]: 10}
    assert priorities(sent(state, "v100")) == {V100[1]: 10, V100[0]: 9}


OWN_GROUPS = [{"metadata": {"name": "own"}, "spec": {"flavor": "g6.4xlarge.4", "az": "cn-north-4b"}}]


@pytest.mark.parametrize("by_gpu", [False, True], ids=["listed", "by-gpu"])
@pytest.mark.parametrize(
    ("types", "fields"),
    [
        (PI2, {}),
        (PI2, ONE_ZONE),
        (PI2[:1], ONE_ZONE),
        (["pi2.4xlarge.4"], {}),  # What an hourlyPrice once made `gpu` pick.
        (PI2, {"primaryType": PI2[1]}),
        (PI2, {"overrides": {"priority": 500}}),
        (PI2, {"overrides": {"priority": 500}, **ONE_ZONE}),
        (PI2, {"overrides": {"flavorId": PI2[1]}}),
        (PI2, {"overrides": {"flavorId": "g6.4xlarge.4"}, **ONE_ZONE}),
        (PI2, {"overrides": {"extensionScaleGroups": OWN_GROUPS}}),
    ],
)
def test_a_released_pool_is_sent_as_it_is_on_every_later_run(up, released, types, fields, by_gpu):
    before = released(t4=pool(types, **fields))
    values = stack(t4={**BY_GPU, **fields} if by_gpu else pool(types, **fields))
    assert "unsafe-update" not in update(GpuEnvironment.from_config, values, Busy()).rules()
    first, second = up(values), up(values)
    assert sent(first) == sent(before) and second == first


@pytest.mark.parametrize(
    "sections",
    [
        {"instanceTypes": {"g6.4xlarge.4": {"hourlyPrice": 9}}},
        {"instanceTypes": {PI2[0]: {"vcpu": 64}}},
        {"instanceTypes": {"pi2.xlarge.4": {"vcpu": 4, "memoryGib": 16, "gpuCount": 1, "gpuModel": "T4"}}},
    ],
)
@pytest.mark.parametrize("fields", [BY_GPU, pool(PI2)], ids=["by-gpu", "listed"])
def test_neither_a_price_nor_a_description_of_a_flavour_changes_a_pool(up, fields, sections):
    before = up(stack(t4=fields))
    assert sent(up(stack(sections=sections, t4=fields))) == sent(before)


def test_a_later_catalog_changes_no_pool(up, monkeypatch):
    before, listed = up(stack(t4=BY_GPU)), machines._listed("huaweicloud")
    monkeypatch.setitem(
        listed, "pi2.xlarge.4", Machine("pi2.xlarge.4", "huaweicloud", "pi2", 4, 16, 1, "T4", 16)
    )
    monkeypatch.setitem(
        listed, PI2[1], Machine(PI2[1], "huaweicloud", "pi2", 12, 48, 1, "T4", 16, "delisted")
    )
    after = up(stack(t4=BY_GPU, new=BY_GPU))
    assert sent(after) == sent(before) and sent(after, "new")["flavorId"] == "pi2.xlarge.4"


@pytest.mark.parametrize(
    ("edit", "sections", "expected"),
    [
        ({"gpu": {"models": ["T4"], "count": 1}}, {}, T4),
        ({"gpu": {"models": ["V100"]}}, {}, V100),
        ({"primaryType": T4[2]}, {}, T4),
        ({}, {"policy": {"excludedFamilies": ["pi2"]}}, T4[2:]),
        ({"maxNodes": 6}, {}, PI2),
    ],
)
def test_only_an_edit_of_what_chose_the_flavours_chooses_again(up, released, edit, sections, expected):
    released(t4=pool(PI2))
    up(stack(t4=BY_GPU))
    assert priorities(sent(up(stack(sections=sections, t4={**BY_GPU, **edit})))).keys() == set(expected)


def test_an_edit_of_gpu_together_with_the_upgrade_is_honoured(up, released):
    released(t4=pool(PI2))
    assert priorities(sent(up(stack(t4={**BY_GPU, "gpu": {"models": ["V100"]}})))).keys() == set(V100)


def test_the_rules_judge_the_flavours_that_are_kept(released):
    large = job(memory="100Gi")  # Only g6.10xlarge.7 has room for it.

    def constructors():
        t4 = GpuNodePool("t4", {**BY_GPU, "cluster": CceCluster("gpu", {**CCE, "publicApi": True})})
        GpuJob("w", {**large, "pool": t4})

    def errors(program):
        return update(program, stack({"w": large}, t4=BY_GPU), Busy()).rules("error")

    assert "unschedulable" not in errors(GpuEnvironment.from_config) | errors(constructors)
    released(t4=pool(PI2))
    assert errors(GpuEnvironment.from_config) == errors(constructors) == {"unschedulable"}


def test_reordering_a_released_pools_flavours_swaps_its_priorities(up, released):
    released(t4=pool(PI2))
    up(stack(t4=pool(PI2)))
    assert priorities(sent(up(stack(t4=pool(PI2[::-1]))))) == {PI2[1]: 2, PI2[0]: 1}


def test_a_new_pool_does_not_outrank_a_released_one(up, released):
    old = {"t4": pool(PI2[:1]), "more": pool(PI2, overrides={"priority": 500})}
    released(**old)
    values = stack(**old, v100=pool(V100[::-1]), picked=BY_GPU)
    first, second = up(values), up(values)
    assert priorities(sent(first, "v100")) == {V100[1]: 1, V100[0]: 0}
    assert priorities(sent(first, "picked")) == dict(zip(T4, (1, 0, 0, 0), strict=True))
    assert second == first


def test_a_long_list_keeps_its_order_beside_a_released_pool(up, released):
    released(t4=pool(PI2[:1]))
    assert priorities(sent(up(stack(t4=pool(PI2[:1]), long=pool(T4))), "long")) == dict(
        zip(T4, (3, 2, 1, 0), strict=True)
    )


def test_larger_nodes_that_outrank_smaller_ones_are_reported(released):
    pools = {"t4": pool(PI2[:1]), "v100": pool(V100[::-1])}
    assert "uneven-priority" not in {finding.rule for finding in findings(stack({"w": job()}, **pools))}
    released(**pools)

    def judged(workload):
        run = update(GpuEnvironment.from_config, stack({"w": workload}, **pools), Busy())
        return verdicts(finding for finding in run.findings if finding.rule == "uneven-priority")

    assert judged(job()) == {("uneven-priority", "warning", "w")}
    assert judged(job(pool="t4")) == set()


def test_only_a_priority_that_favours_the_larger_nodes_is_reported():
    raised = {"overrides": {"priority": 20}}
    large = stack({"w": job()}, t4=pool(PI2), v100=pool(V100[1:], **raised))
    assert "v100 (priority 20) before t4 (priority 10)" in message(large, "uneven-priority")
    small = stack({"w": job()}, t4=pool(PI2, **raised), v100=pool(V100[1:]))
    assert "uneven-priority" not in {finding.rule for finding in findings(small)}
