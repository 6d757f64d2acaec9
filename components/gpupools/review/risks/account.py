"""Risks in an account stack: who may act in the account through GitHub, and where the stacks' state is."""

from collections.abc import Iterator

from gpupools.core.rules.changes import ACCESS_CHANGE
from gpupools.core.rules.rule import Found, note
from gpupools.review.before_after import Edit
from gpupools.stack.notes import TOKEN


def is_of_account(edit: Edit) -> bool:
    """Return whether an `AckAccount` declared the edited resource."""
    return f"{TOKEN}AckAccount::" in (edit.step.resource.parent or "")


def risks(edit: Edit) -> Iterator[Found]:
    """Yield a warning for each GitHub role that changes, and a note if the state bucket is given up."""
    if not is_of_account(edit) or edit.operation == "same":
        return
    props, is_deleted = edit.step.resource.props, edit.operation == "delete"
    if edit.short_type == "Bucket" and is_deleted:
        yield note(
            f"The bucket {props.get('bucket')} only leaves this stack: it stays in the cloud, with the "
            "states in it. Nothing copies those to another bucket."
        )
    # A login role's description says what its rights amount to. The service roles have none.
    if edit.short_type == "Role" and (description := props.get("description")):
        effect = "Workflows can no longer log in with it." if is_deleted else description
        yield ACCESS_CHANGE.found(f"{edit.verb} the role {props.get('roleName')}. {effect}")
