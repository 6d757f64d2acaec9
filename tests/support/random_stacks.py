"""Builds seeded random stacks, about half of which cannot be packed."""

from gpupools.core.kube.well_known import HOSTNAME, ZONE
from gpupools.stack.rules import RULES
from support import ZONES, config, deployment, job, pool
from support.stacks import facts_of, peer_rule, said, spread

GPUS = {
    "ecs.gn7i-c16g1.4xlarge": 1,
    "ecs.gn7i-2x.8xlarge": 2,
    "ecs.gn7i-4x.8xlarge": 4,
    "ecs.gn7i-8x.16xlarge": 8,
}
_RULES = ["unschedulable", "exceeds-capacity", "starved-job", "no-room-for-daemonsets"]


def flags(facts):
    """Return the findings that say that some pod of the stack has no room."""
    return said([RULES[name] for name in _RULES], facts)


def _constraint(rng, name, earlier):
    other = rng.choice(earlier or [name])
    choices = [
        {"affinity": peer_rule("podAntiAffinity", HOSTNAME, name)},
        {"affinity": peer_rule("podAntiAffinity", HOSTNAME, other)},
        {"affinity": peer_rule("podAntiAffinity", ZONE, name)},
        {"affinity": peer_rule("podAffinity", ZONE, name)},
        {"affinity": peer_rule("podAffinity", rng.choice([ZONE, HOSTNAME]), other)},
        {"overrides": spread(ZONE, name)},
        {"overrides": spread(HOSTNAME, name)},
        {"nodeSelector": {ZONE: rng.choice(ZONES)}},
    ]
    return rng.choice(choices) if rng.random() < 0.4 else {}


def random_stack(rng, prefix="w", *, peers=True):
    """Return two to four servers, and sometimes a multi-node Job. Each of their pods fits some node."""
    sizes = {name: rng.choice(list(GPUS)) for name in "pqr"[: rng.randint(1, 3)]}
    pools = {name: pool([size], maxNodes=rng.randint(1, 3)) for name, size in sizes.items()}
    workloads = {}
    for name in (f"{prefix}-{letter}" for letter in "abcd"[: rng.randint(2, 4)]):
        named = rng.sample(list(pools), rng.randint(1, len(pools)))
        gpus = rng.randint(1, min(5, max(GPUS[sizes[each]] for each in named)))
        workloads[name] = deployment(
            pool=named,
            gpus=gpus,
            replicas=rng.choice([1, 1, 1, 2, 2, 3]),
            cpu=rng.choice([1, 6, 12]),
            memory=rng.choice(["4Gi", "20Gi", "50Gi"]),
            **(_constraint(rng, name, list(workloads)) if peers else {}),
        )
    if peers and rng.random() < 0.3:
        workloads[f"{prefix}-job"] = job(nodes=2)
    return facts_of(config(None, pools, workloads))
