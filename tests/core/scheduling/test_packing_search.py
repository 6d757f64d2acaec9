"""The packer agrees with answers that are found another way."""

import random
from collections import Counter

import pytest

from gpupools.core.kube.well_known import GPU
from gpupools.core.scheduling.fit import judge
from gpupools.core.scheduling.packing.demand import demands_of
from gpupools.core.scheduling.packing.effort import STEPS_FOR_RULES, Effort
from gpupools.core.scheduling.packing.free_capacity import free_capacity_of
from gpupools.core.scheduling.packing.layout import Layout
from gpupools.core.scheduling.packing.search import Search
from gpupools.stack.rules import RULES
from support import config, deployment, pool
from support.random_stacks import flags, random_stack
from support.stacks import facts_of, said


def packs_by_brute_force(facts):
    free = free_capacity_of(facts)
    nodes = [
        (each, dict(free.free[free.node_types.all.index((each, each.nodes[0]))]))
        for each in facts.pools
        for _ in range(each.max_nodes)
    ]
    pods = [pod for pod in facts.pods for _ in range(pod.replicas)]
    failed = set()

    def place(at):
        state = at, tuple(sorted((each.name, *left.values()) for each, left in nodes))
        if at == len(pods) or state in failed:
            return at == len(pods)
        needs = pods[at].needs
        for each, left in nodes:
            if all(left[key] >= n for key, n in needs.requests) and judge(needs, each, each.nodes[0]).fits:
                before = dict(left)
                left.update({key: left[key] - n for key, n in needs.requests})
                if place(at + 1):
                    return True
                left.update(before)
        failed.add(state)
        return False

    return place(0)


def test_small_stacks_get_the_exact_verdict():
    rng, seen = random.Random(1), Counter()
    for _ in range(200):
        facts = random_stack(rng, peers=False)
        packs = packs_by_brute_force(facts)
        assert packs == (not flags(facts)), flags(facts)
        seen[packs] += 1
    assert min(seen[True], seen[False]) > 50


def _cut(rng, whole, parts):
    edges = [0, *sorted(rng.sample(range(1, whole), parts - 1)), whole]
    return [right - left for left, right in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def planted_stack(rng, spare=1):
    """Return a stack made by cutting whole nodes into pods, so a layout with no GPU left over exists."""
    names, pools, workloads = "pqr"[: rng.randint(1, 3)], {}, {}
    for name in names:
        shares, nodes = rng.random() < 0.25, 0
        for copies in (rng.randint(1, 4) for _ in range(rng.randint(1, 3))):
            nodes, parts = nodes + copies, rng.randint(2, 4)
            if shares:
                pods = [{"gpuMemoryGib": gib} for gib in _cut(rng, 22, parts)]
            else:
                sizes = zip(_cut(rng, 8, parts), _cut(rng, 58, parts), _cut(rng, 220, parts), strict=True)
                pods = [{"gpus": gpus, "cpu": cpu, "memory": f"{gib}Gi"} for gpus, cpu, gib in sizes]
            for fields in pods:
                named = sorted({name, rng.choice(names)})
                workloads[f"w{len(workloads)}"] = deployment(pool=named, replicas=copies, **fields)
        size = "ecs.gn7i-c8g1.2xlarge" if shares else "ecs.gn7i-8x.16xlarge"
        pools[name] = pool([size], maxNodes=nodes + spare, gpuSharing=shares)
    return facts_of(config(None, pools, workloads))


@pytest.mark.slow
def test_no_stack_is_flagged_that_packs_with_a_node_to_spare_in_each_pool():
    rng = random.Random(2)
    stacks = [planted_stack(rng) for _ in range(60)]
    assert [found for facts in stacks for found in flags(facts)] == []
    assert [found for facts in stacks[:15] for found in said([RULES["tight-fit"]], facts)] == []


def test_pods_are_moved_to_make_room_or_else_left_where_they_were():
    workloads = {"small": deployment(replicas=2), "large": deployment(gpus=4)}
    facts = facts_of(config(None, {"p": pool(["ecs.gn7i-4x.8xlarge"], maxNodes=2)}, workloads))
    small, large = demands = list(demands_of(facts).values())
    capacity, effort = free_capacity_of(facts), Effort(STEPS_FOR_RULES)
    search, layout = Search(capacity, demands, effort), Layout(capacity, demands, effort)
    layout.assignments = layout.place(small, 2, evenly=True)

    def free_gpus():
        return sorted(node.free[GPU] for node in {each.node for each in layout.assignments})

    assert not search.make_room(layout, {large: 2})
    assert free_gpus() == [3, 3]
    assert search.make_room(layout, {large: 1})
    assert free_gpus() == [0, 2] and len(layout.assignments) == 3
