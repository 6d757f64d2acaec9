"""Makes the review fail closed: what no rule judged, and is not known to be harmless, is `unchecked`."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.rules.changes import ACCESS_CHANGE
from gpupools.features.deployments.rules.exposure import public_exposure
from gpupools.review.before_after import Edit
from gpupools.review.causes import edited_paths, field_name
from gpupools.review.known_steps import known_about
from gpupools.review.risks.risk import Harm, unjudged

_DELETED_WITH_THEIR_STORAGE = "alicloud:nas/mountTarget:MountTarget"


def unjudged_parts(edit: Edit, harms: list[Harm]) -> Iterator[Harm]:
    """Yield what is left of a step, given the `harms` that the rules found in it."""
    what = f"the {edit.type.rpartition(':')[2]} {edit.step.resource.name}"
    for operation in edit.step.other_operations:
        yield unjudged(f"no rule judges the step {operation} of {what}.")
    if edit.operation == "same" or edit.goes_with_cluster:
        return
    known = known_about(edit)
    if edit.operation == "update" and edit.step.is_retry and not (edit.old.pods and known.fields == "*"):
        yield unjudged(f"the last update of {what} failed midway, so no plan shows what this one changes.")
    if edit.operation in ("update", "import"):
        # Where the inputs look the same, the provider saw a change that they do not show.
        paths = edited_paths(edit.step) or (edit.step.diffs if edit.operation == "update" else [])
        if rest := dict.fromkeys(field_name(path) for path in paths if not known.has_field(path)):
            yield unjudged(f"no rule judges an edit of {listing(rest)} in {what}.")
        elif not (paths or known.fields or edit.step.is_retry) and edit.operation == "update":
            yield unjudged(f"no rule judges an update of {what}.")
        return
    # A finding about who has access says nothing of what else a deletion does.
    is_found = any(harm.rule for harm in harms if harm.rule not in (ACCESS_CHANGE, public_exposure))
    is_expected = edit.type == _DELETED_WITH_THEIR_STORAGE and edit.is_ours and not edit.parent_stays
    if edit.destroys and not (known.delete or is_found or is_expected):
        noun = "deletion" if edit.operation == "delete" else "replacement"
        yield unjudged(f"no rule judges the {noun} of {what}.")
    elif edit.operation != "delete" and not known.create:
        yield unjudged(f"no rule judges the creation of {what}.")
