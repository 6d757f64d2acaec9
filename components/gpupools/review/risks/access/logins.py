"""Risks in an account stack's GitHub login: who may newly act in the account, and with which rights."""

from collections.abc import Iterator

from gpupools.core.rules.changes import ACCESS_CHANGE
from gpupools.core.rules.rule import Found
from gpupools.review.before_after import Edit
from gpupools.stack.notes import TOKEN


def is_of_account(edit: Edit) -> bool:
    """Return whether an `AckAccount` declared the edited resource."""
    return f"{TOKEN}AckAccount::" in (edit.step.resource.parent or "")


def risks(edit: Edit) -> Iterator[Found]:
    """Yield a warning for each role of a GitHub login that is added, changed or removed.

    A login role's description says what its rights amount to. The service roles have none.
    """
    description = edit.step.resource.props.get("description")
    if not is_of_account(edit) or edit.short_type != "Role" or edit.operation == "same" or not description:
        return
    name = edit.step.resource.props.get("roleName")
    if edit.operation == "delete":
        yield ACCESS_CHANGE.found(f"deletes the role {name}, so workflows can no longer log in with it.")
    else:
        yield ACCESS_CHANGE.found(f"{edit.verb} the role {name}. {description}")
