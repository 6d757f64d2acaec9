"""Risks in an edit to a cluster, its network, or another of its cloud resources that is not a pool."""

from collections.abc import Iterator

from gpupools.core.rules.rule import Found, note
from gpupools.review.before_after import Edit
from gpupools.review.risks.infrastructure import cloud_risks, removal_risks


def risks(edit: Edit) -> Iterator[Found]:
    """Yield the risks in an edit to a cloud resource other than a node pool.

    They are the removal of a cluster or network, what a deleted cluster leaves behind to be billed, and
    whatever the cloud would refuse, ignore or disrupt.
    """
    if edit.kind or edit.operation == "same" or edit.layer == "pool":
        return
    if edit.layer:
        yield from removal_risks(edit)
    if edit.layer == "cluster" and edit.destroys and edit.platform:
        yield note(f"These may remain, and bill: {edit.platform.left_behind(edit.old.props)}.")
    yield from cloud_risks(edit)
