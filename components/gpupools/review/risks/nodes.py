"""A pool that shrinks, or stops taking pods that it took."""

import math
from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.clouds.platform import PoolContext
from gpupools.core.clouds.registry import BY_POOL_TYPE
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE, DISRUPTIVE_CHANGE, INEFFECTIVE_CHANGE
from gpupools.review.before_after import Edit, State
from gpupools.review.risks.infrastructure import layer
from gpupools.review.risks.risk import Harm, if_meant, note, risk_affecting

_OTHERS = "the pods of other stacks and people, which no plan shows"


def _most_nodes(pods: list[Pod], edit: Edit) -> float:
    """Return the most nodes that these can keep busy. Nothing moves a pod, so each may have one to itself."""
    replicas = [edit.sides.before.scaled(pod).most for pod in pods]
    return sum(math.inf if most is None else most for most in replicas)


def _shrinking(edit: Edit, old: Pool, new: Pool) -> Iterator[Harm]:
    if old.max_nodes == 0 or old.max_nodes == new.max_nodes:
        return
    if old.max_nodes is None or new.max_nodes is None:
        yield Harm(DESTRUCTIVE_CHANGE, "the plan does not show whether its maximum falls.", is_unchecked=True)
    # The cloud's own remarks cover a maximum of 0, for a pool that scales.
    elif new.max_nodes < old.max_nodes and (new.max_nodes or not new.scales):
        pods = [pod for pod, _ in edit.sides.before.on_pool[old] if edit.sides.before.scaled(pod).most != 0]
        what = f"lowers the maximum of nodes, {old.max_nodes} → {new.max_nodes}"
        if not pods or max(_most_nodes(pods, edit), old.min_nodes or 0) <= new.max_nodes:
            yield Harm(
                DISRUPTIVE_CHANGE, f"it {what}. The nodes that go may hold {_OTHERS}.", is_unchecked=True
            )
        elif any(pod.finishes for pod in pods):
            advice = "A Job on a node that is removed loses its unsaved work. Wait until the Jobs finish."
            yield risk_affecting(DESTRUCTIVE_CHANGE, what, pods, f"{advice} {if_meant(new.name)}")
        else:
            advice = "More nodes than that may be busy, and those that are removed take their pods with them."
            yield risk_affecting(DISRUPTIVE_CHANGE, what, pods, advice)


def _narrowing(old: Pool, new: Pool) -> Iterator[Harm]:
    """This stack's own workloads are judged by where they fit. Those of others are not."""
    taints = [f"the taint {t}" for t in new.taints if t not in old.taints and t.effect == "NoSchedule"]
    labels = [f"the label {key}" for key, value in old.labels.items() if new.labels.get(key) != value]
    if edited := [*taints, *labels]:
        yield Harm(
            DISRUPTIVE_CHANGE, f"with {listing(edited)} changed, it may refuse {_OTHERS}.", is_unchecked=True
        )


def _cpu_pool(state: State) -> Pool | None:
    """Return the facts of the system pool, which the stack's facts leave out."""
    if state.resource is None or state.resource.type not in BY_POOL_TYPE:
        return None
    context = PoolContext(state.resource.name, state.cluster, None, state.side.facts.catalog, ours=True)
    return BY_POOL_TYPE[state.resource.type].read_pool(state.props, context)


def _reservation_harms(edit: Edit, old: Pool) -> Iterator[Harm]:
    yield note(
        "An ACS pool only describes a reservation, so this changes nothing in the cloud and ends no pod."
    )
    if edit.new.pool and (edit.new.pool.labels, edit.new.pool.max_gpus) != (old.labels, old.max_gpus):
        message = "whether the reservation is as the pool now describes it. Compare them in the ACS console."
        yield Harm(INEFFECTIVE_CHANGE, message, is_unchecked=True)


def harms(edit: Edit) -> Iterator[Harm]:
    old, new = edit.old.pool, edit.new.pool
    if old and old.reserved:
        yield from _reservation_harms(edit, old) if edit.operation != "same" else ()
    elif edit.operation in ("update", "import") and layer(edit) == "pool":
        old, new = old or _cpu_pool(edit.old), new or _cpu_pool(edit.new)
        if old and new:
            yield from _shrinking(edit, old, new)
            yield from _narrowing(old, new)
