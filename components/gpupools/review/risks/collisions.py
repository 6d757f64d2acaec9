"""A Kubernetes object that one resource creates, while another already has it."""

from collections.abc import Iterator

from gpupools.core.base.properties import known
from gpupools.core.rules.changes import NAME_COLLISION
from gpupools.review.before_after import Edit
from gpupools.review.risks.risk import Harm, names
from gpupools.stack.from_resources.objects import has_our_parent


def _is_same_cluster(edit: Edit, other: Edit) -> bool:
    assert edit.step.new and other.step.old
    cluster = edit.sides.cluster_now(other.old.cluster)
    return cluster == edit.new.cluster if cluster else other.step.old.provider == edit.step.new.provider


def _group(edit: Edit) -> str:
    return edit.type.partition("/")[0]


def _namespace_harms(edit: Edit) -> Iterator[Harm]:
    name = edit.new.address[1]
    exists = any(
        _is_same_cluster(edit, other)
        for other in edit.sides.edits
        if other.kind and other.step.old
        if name == (other.old.address[1] if other.kind == "NamespacePatch" else other.old.address[0])
    )
    if exists and name != "default":
        fix = "Import it, or use a patch."
        yield Harm(
            NAME_COLLISION, f"creates the namespace {name}, which exists already, so `up` fails. {fix}"
        )


def harms(edit: Edit) -> Iterator[Harm]:
    address = edit.new.address
    is_new = edit.operation == "create" or (edit.operation == "replace" and edit.old.address != address)
    if not (is_new and edit.kind and address[1] and known(list(address))) or edit.kind.endswith("Patch"):
        return
    for other in edit.sides.deleted_at[edit.kind, address]:
        if other is not edit and _group(other) == _group(edit) and _is_same_cluster(edit, other):
            assert other.step.old
            old_name = other.step.old.name
            what = "its component" if has_our_parent(edit.step.resource) else "the new resource"
            message = (
                f"creates the {edit.kind} {address[1]} as {edit.step.resource.name}, and deletes it as "
                f"{old_name}. `up` fails, or on an older provider succeeds and leaves no {edit.kind}. "
                f"Give {what} an alias, as in aliases=[pulumi.Alias(name=OLD_NAME)], or give the "
                f"{edit.kind} a new name, or delete it in an `up` of its own first."
            )
            yield Harm(NAME_COLLISION, message, names(other.old.pods))
            return
    if edit.kind == "Namespace":
        yield from _namespace_harms(edit)
