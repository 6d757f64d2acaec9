"""Running pods that a workload's new pods may displace.

The scheduler evicts a pod of lower priority as soon as no node has room, without waiting for the autoscaler.
Kueue does the same among queued Jobs, and takes back what another namespace has borrowed.
"""

import math
from collections.abc import Iterator

from gpupools.core.base.properties import at, to_int
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.spare import is_spare
from gpupools.core.kube.well_known import GPU
from gpupools.core.rules.changes import DISRUPTIVE_CHANGE
from gpupools.features.pods.priority import VALUES, class_name
from gpupools.review.before_after import Edit, Side
from gpupools.review.causes import edited_paths
from gpupools.review.risks.risk import Harm, names, risk_affecting

_QUEUED = {class_name(priority, queued=True): value for priority, value in VALUES.items()}
_OURS = {class_name(priority): value for priority, value in VALUES.items()} | _QUEUED


def _class_of(pod: Pod) -> str | None:
    name = at(pod.template, "spec", "priorityClassName")
    return str(name) if name else None


def _priority(pod: Pod, side: Side, otherwise: float) -> float:
    """Return its class's value, or `otherwise` for a class that the stack does not declare."""
    if (name := _class_of(pod)) in _OURS:
        return _OURS[name]
    declared = (made.manifest for made in side.of_kind["PriorityClass"])
    value = next(
        (to_int(each.get("value")) for each in declared if at(each, "metadata", "name") == name), None
    )
    return otherwise if value is None else value


def _may_have_borrowed(job: Pod, side: Side) -> bool:
    namespace = next(
        (n for n in side.facts.namespaces if (n.cluster, n.name) == (job.cluster, job.namespace)), None
    )
    jobs = [pod for pod in side.pods_in(job.cluster, job.namespace) if pod.finishes]
    wanted = sum(dict(pod.needs.requests).get(GPU, 0) * (pod.replicas or 1) for pod in jobs)
    return bool(namespace and namespace.borrow and wanted > min(namespace.gpus.values(), default=0))


def _displaces(new: Pod, running: Pod, edit: Edit) -> bool:
    before, after = edit.sides.before, edit.sides.after
    is_higher = _priority(new, after, math.inf) > _priority(running, before, -math.inf)
    if _class_of(new) is not None and _class_of(new) == _class_of(running) and _class_of(new) not in _QUEUED:
        return False
    if _class_of(new) not in _QUEUED or is_spare(running):
        return is_higher
    if _class_of(running) not in _QUEUED:
        return False
    return is_higher if new.namespace == running.namespace else _may_have_borrowed(running, before)


def _starts_pods(edit: Edit) -> bool:
    most = edit.sides.after.scaled(edit.new.pods[0]).most
    if most == 0:
        return False
    if edit.operation in ("create", "replace") or edit.step.is_retry or not edit.old.pods:
        return True
    had = edit.sides.before.scaled(edit.old.pods[0]).most
    grows = had is not None and (most is None or most > had)
    return grows or any(
        path.startswith(("spec.template", "spec.jobTemplate")) for path in edited_paths(edit.step)
    )


def harms(edit: Edit) -> Iterator[Harm]:
    sides = edit.sides
    if not (edit.new.pods and sides.has_priorities and _starts_pods(edit)):
        return
    pod = edit.new.pods[0]
    pools = {fit.pool for fit in sides.after.fits.get(pod, ())}
    displaced = [
        running
        for old, new in sides.pools_now.items()
        for running, _ in (sides.before.on_pool[old] if new in pools else ())
        if running not in edit.old.pods and _displaces(pod, running, edit)
    ]
    if others := [running for running in displaced if not is_spare(running)]:
        advice = "Those that are displaced lose their unsaved work, and start again when there is room."
        yield risk_affecting(DISRUPTIVE_CHANGE, "starts pods that may displace running ones", others, advice)
    if spares := [running for running in displaced if is_spare(running)]:
        yield Harm(None, "Its new pods may take the pool's spare GPUs.", names(spares))
    had = _priority(edit.old.pods[0], sides.before, math.inf) if edit.old.pods else 0
    is_raised = _class_of(pod) not in _QUEUED and _priority(pod, sides.after, math.inf) > max(had, 0)
    if is_raised and not others and pools & set(sides.pools_now.values()):
        message = "its priority lets it displace the pods of other stacks and people, which no plan shows."
        yield Harm(DISRUPTIVE_CHANGE, message, is_unchecked=True)
