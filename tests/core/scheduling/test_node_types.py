"""Matching every kind of node at once gives what judging each alone does."""

import random
from collections import Counter
from dataclasses import replace

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.matching import PoolFit, pool_fits
from gpupools.features.pods.reading import read_pod
from support.random_pods import random_pod, random_pool


def test_seeded_pools_and_pods_with_parts_unknown():
    rng, seen = random.Random(3), Counter()
    for _ in range(300):
        pools = [random_pool(rng, name) for name in "pqr"]
        pools[0] = replace(pools[0], unknown=frozenset([rng.choice(["labels", "taints", "instanceTypes"])]))
        spec = random_pod(rng, pools)
        if rng.random() < 0.2:
            spec[rng.choice(["tolerations", "nodeSelector"])] = UNKNOWN
        pod = read_pod("w", None, "Pod", {"spec": spec})
        [(_, fits)] = pool_fits(Facts(pools=pools, pods=[pod]))
        found = {fit.pool: fit for fit in fits}
        for pool in pools:
            alone, fit = PoolFit(pool, pod.needs), found.get(pool)
            assert (fit.nodes if fit else []) == alone.nodes
            assert (fit.doubts if fit else []) == alone.doubts
            assert bool(fit) == bool(alone.nodes or alone.doubts)
            seen[bool(alone.nodes), bool(alone.doubts)] += 1
    assert min(seen[True, False], seen[False, True], seen[False, False]) > 50
