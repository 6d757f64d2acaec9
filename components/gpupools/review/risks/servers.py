"""Whatever takes a server down, or away from its clients."""

from collections.abc import Iterator

from gpupools.core.base.messages import count, listing
from gpupools.core.base.properties import at, items_at, known, number, to_int
from gpupools.core.facts.exposure import selected
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import DISRUPTIVE_CHANGE
from gpupools.core.scheduling.replicas import Scale
from gpupools.review.before_after import Edit, State
from gpupools.review.causes import causes, edited_paths
from gpupools.review.risks.risk import Harm, because, note, risk_affecting

_UNTIL = "until the new pod is ready, which may take a node, the image and the model"


def _selected(state: State, labels: object) -> list[Pod]:
    return selected(state.side.pods_in(state.cluster, state.address[0]), labels)


def served_by(service: State) -> list[Pod]:
    return _selected(service, at(service.props, "spec", "selector"))


def still_served(edit: Edit, labels: object) -> list[Pod]:
    """The servers with these labels that stay. One that goes has its own finding."""
    staying = {pod.name for pod in edit.sides.after.facts.pods if not pod.finishes}
    return [pod for pod in _selected(edit.old, labels) if not pod.finishes and pod.name in staying]


def _away_at_once(edit: Edit, replicas: int) -> int | None:
    """How many replicas a rollout may stop before any new one is ready."""
    strategy = at(edit.new.props, "spec", "strategy")
    if edit.kind != "Deployment":
        is_rolled = at(edit.new.props, "spec", "updateStrategy", "type") != "OnDelete"
        return int(is_rolled) if edit.kind == "StatefulSet" else None
    if at(strategy, "type") == "Recreate":
        return replicas
    allowed = str(at(strategy, "rollingUpdate", "maxUnavailable", default="25%"))
    amount = number(allowed.removesuffix("%"))
    away = to_int(amount * replicas / 100 if amount and "%" in allowed else amount)
    has_surge = str(at(strategy, "rollingUpdate", "maxSurge")) not in ("0", "0%")
    return away if away is None or has_surge else max(away, 1)


def _rolls(edit: Edit) -> bool:
    """Whether the edit changes its pod template. Where that has no fixed path, any edit of `spec` counts."""
    template = "spec.template" if edit.kind in ("Deployment", "StatefulSet") else "spec"
    return any(path == "spec" or path.startswith(template) for path in edited_paths(edit.step))


def _outage(edit: Edit) -> str | None:
    """Why every replica stops at once."""
    old, new = edit.old.side.scaled(edit.old.pods[0]), edit.new.side.scaled(edit.new.pods[0])
    if old.most == 0 or new.most == 0:
        return None
    if edit.destroys and edit.old.address == edit.new.address:
        return f"it is deleted first, so it is down {_UNTIL}."
    replicas = max(new.least or 0, 1)
    if edit.operation == "replace" or not _rolls(edit) or (_away_at_once(edit, replicas) or 0) < replicas:
        return None
    if at(edit.new.props, "spec", "strategy", "type") == "Recreate":
        return f"with the Recreate strategy, it is down {_UNTIL}. Use RollingUpdate."
    when = ("with " if new.most == replicas else "with as few as ") + count(replicas, "replica")
    fix = "Set surge: true" if edit.new.pods[0].ours else "Lower maxUnavailable"
    return f"{when} and no surge, it is down {_UNTIL}. {fix}, or run more replicas."


def downtime(edit: Edit) -> str:
    """A sentence about a workload that moves."""
    if edit.old.pods[0].finishes:
        return "It starts again there."
    if _outage(edit):
        return "It has downtime."
    away = _away_at_once(edit, max(edit.new.side.scaled(edit.new.pods[0]).least or 0, 1))
    if away is None:
        return "Whether it has downtime is up to its controller."
    how = f"its replicas move {away} at a time" if away else "a new pod is ready before an old one stops"
    return f"No downtime: {how}."


def _pods_that_end(edit: Edit, old: Scale, new: Scale) -> str | None:
    """Return a sentence about the running pods that an edit ends, while the server stays up."""
    if old.most == 0:
        return None
    if edit.destroys:
        return "It is made anew, and its old pods end once the new ones are ready."
    if _rolls(edit):
        return "Its pods are replaced, in a rollout."
    if edit.step.is_retry:
        return "Its last update failed midway, so some pods may end."
    is_fewer = new.most is not None and (old.most is None or new.most < old.most)
    return (
        "It runs fewer replicas, so some pods may end."
        if is_fewer or (new.least or 0) < (old.least or 0)
        else None
    )


def _workload_harms(edit: Edit) -> Iterator[Harm]:
    pod, old = edit.old.pods[0], edit.old.side.scaled(edit.old.pods[0])
    if not edit.new.pods:
        if edit.destroys and old.most != 0:
            message = f"deletes the {pod.kind} {pod.name}, so whatever calls it gets no answer."
            yield Harm(DISRUPTIVE_CHANGE, message, (pod.name,))
        return
    new = edit.new.side.scaled(edit.new.pods[0])
    if old.least and new.least == 0:
        when = "so it serves nothing" if new.most == 0 else "so at times it serves nothing"
        yield Harm(DISRUPTIVE_CHANGE, f"lowers its replicas, {old.least} → 0, {when}.", (pod.name,))
    if outage := _outage(edit):
        message = f"restarts the {pod.kind}{because(causes(edit.step))}: {outage}"
        yield Harm(DISRUPTIVE_CHANGE, message, (pod.name,))
    elif ending := _pods_that_end(edit, old, new):
        yield Harm(None, ending, (pod.name,))
    counts = [at(state.props, "spec", "replicas") for state in (edit.old, edit.new)]
    if edit.kind == "Deployment" and counts[0] is not None and counts[1] is None:
        yield note("Unless an HPA has already scaled it, dropping replicas resets it to one pod.")


def _service_harms(edit: Edit) -> Iterator[Harm]:
    if edit.operation == "same":
        return
    pods = still_served(edit, at(edit.old.props, "spec", "selector"))
    old, new = (
        [at(port, "port") for port in items_at(s.props, "spec", "ports")] for s in (edit.old, edit.new)
    )
    types = [at(state.props, "spec", "type") for state in (edit.old, edit.new)]
    closed = [port for port in old if port not in new]
    if not pods:
        return
    if edit.destroys:
        what = f"{edit.verb} the Service {edit.old.address[1]}{because(causes(edit.step))}"
        yield risk_affecting(DISRUPTIVE_CHANGE, what, pods, "Its clients lose the address that they use.")
    elif edit.operation == "update" and closed and known([old, new]):
        what = f"changes the Service's ports, {listing(old)} → {listing(new) or 'none'}"
        yield risk_affecting(DISRUPTIVE_CHANGE, what, pods, f"Clients of port {listing(closed)} are refused.")
    elif edit.operation == "update" and types[0] == "LoadBalancer" != types[1] and known(types):
        advice = "Its clients outside the cluster lose it, and its address is released."
        yield risk_affecting(DISRUPTIVE_CHANGE, "removes the Service's load balancer", pods, advice)


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.kind == "Service" and not edit.old.pods:
        yield from _service_harms(edit)
    elif edit.old.pods and edit.kind != "DaemonSet" and not any(pod.finishes for pod in edit.old.pods):
        yield from _workload_harms(edit)
