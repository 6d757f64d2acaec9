"""Whatever ends a Job that may be running."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties, at, to_int
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE, DISRUPTIVE_CHANGE
from gpupools.features.jobs.manifests import RUN_ID
from gpupools.review.before_after import Edit
from gpupools.review.causes import causes, edited_paths
from gpupools.review.risks.risk import Harm, because, if_meant, names, note

_LOSS = "a run in progress loses its unsaved work."


def _deletion(edit: Edit) -> Harm:
    pod = edit.old.pods[0]
    if edit.step.has_finished:
        return note("It has finished, so only its pods and their logs go.")
    twins = names(
        other.new.pods[0]
        for other in edit.sides.of_kind[edit.kind]
        if other.operation == "create" and other.new.pods and other.new.pods[0].images == pod.images
    )
    again = f" If {listing(twins, 3)} is its new name, that starts again from nothing." if twins else ""
    proof = (
        "" if edit.kind == "CronJob" else " If it has finished, `pulumi refresh` lets the review see that."
    )
    message = f"deletes the {pod.kind} {pod.name}, and {_LOSS}{again}{proof} {if_meant(pod.name)}"
    return Harm(DESTRUCTIVE_CHANGE, message, (pod.name,))


def _replacement(edit: Edit) -> Harm:
    pod, states = edit.new.pods[0], (edit.old, edit.new)
    old_run, new_run = (at(s.pods[0].template, "metadata", "annotations", RUN_ID) for s in states)
    if old_run != new_run:
        return Harm(
            None, "Starts one new run. If the last one is still going, its unsaved work is lost.", (pod.name,)
        )
    fix = "If it is meant, change its runId." if pod.ours and edit.kind == "Job" else if_meant(pod.name)
    what = "replaces the CronJob, with its Jobs" if edit.kind == "CronJob" else f"restarts the {pod.kind}"
    return Harm(DESTRUCTIVE_CHANGE, f"{what}{because(causes(edit.step))}, and {_LOSS} {fix}", (pod.name,))


def _update(edit: Edit) -> Iterator[Harm]:
    name, old, new = edit.subject[1], at(edit.old.props, "spec"), at(edit.new.props, "spec")
    before, after = (to_int(at(spec, "parallelism", default=1)) for spec in (old, new))
    was_paused, is_paused = (True in (at(s, "suspend"), at(s, "runPolicy", "suspend")) for s in (old, new))
    if is_paused and not was_paused:
        yield Harm(DESTRUCTIVE_CHANGE, f"suspends it, which ends its pods: {_LOSS} {if_meant(name)}", (name,))
    elif before and after is not None and after < before:
        what = f"lowers parallelism, {before} → {after}, which ends the other pods"
        yield Harm(DESTRUCTIVE_CHANGE, f"{what}: {_LOSS} {if_meant(name)}", (name,))
    elif edit.old.pods[0].kind != "Job" and any(path.startswith("spec.") for path in edited_paths(edit.step)):
        message = "edits its spec, and its controller may restart its pods. Wait until it has finished."
        yield Harm(DISRUPTIVE_CHANGE, message, (name,))


def _lingers(job: Properties) -> bool:
    """The provider does not wait for such a Job to go, and cannot make its successor until it has."""
    skips, policy = (
        at(job, "metadata", "annotations", f"pulumi.com/{key}")
        for key in ("skipAwait", "deletionPropagationPolicy")
    )
    return skips == "true" and policy is None


def harms(edit: Edit) -> Iterator[Harm]:
    if not any(pod.finishes for pod in edit.old.pods):
        return
    if edit.destroys:
        yield _replacement(edit) if edit.new.pods else _deletion(edit)
        if edit.kind == "Job" and edit.old.address == edit.new.address and _lingers(edit.old.props):
            yield note("The old run may linger and fail this `up`. A second `up` then starts the new one.")
    elif edit.operation == "update" and edit.kind != "CronJob" and not edit.step.has_finished:
        yield from _update(edit)
