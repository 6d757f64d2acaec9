"""Risks in creating a Kubernetes object under a name that is taken."""

from collections.abc import Iterator

from gpupools.core.base.properties import known
from gpupools.core.rules.changes import NAME_COLLISION
from gpupools.core.rules.rule import Found, Likely
from gpupools.review.before_after import Edit
from gpupools.review.risks.messages import workload_names


def _is_same_cluster(edit: Edit, other: Edit) -> bool:
    assert edit.step.new and other.step.old
    cluster = edit.stacks.cluster_after(other.old.cluster)
    return cluster == edit.new.cluster if cluster else other.step.old.provider == edit.step.new.provider


def _api_group(edit: Edit) -> str:
    return edit.type.partition("/")[0]


def _races_with_patch(edit: Edit) -> bool:
    """Return whether a new Namespace is created at the same time as gpupools' patch of it.

    The patch waits for the cluster's pools, so it comes minutes later if the plan creates one.
    """
    created = [e for e in edit.stacks.edits if e.operation == "create" and e.new.cluster == edit.new.cluster]
    return not any(other.layer == "pool" for other in created) and any(
        other.kind == "NamespacePatch" and other.is_ours and other.new.address == edit.new.address
        for other in created
    )


def _existing_namespace(edit: Edit) -> Iterator[Found]:
    """Yield an error if an edit creates a Namespace that already exists, and a warning if it may by then.

    A namespace is known to exist if, before the change, the stack patches it or has objects in it.
    """
    name = edit.new.address.name
    exists = any(
        _is_same_cluster(edit, other)
        for other in edit.stacks.edits
        if other.kind and other.step.old
        if name == (other.old.address.name if other.kind == "NamespacePatch" else other.old.address.namespace)
    )
    if exists and name != "default":
        yield NAME_COLLISION.found(
            f"creates the namespace {name}, which exists already, so `up` fails. Import it, or use a patch."
        )
    elif _races_with_patch(edit):
        message = (
            f"creates the namespace {name} while gpupools creates it for a workload, and `up` fails if "
            "gpupools is first. Declare it with GpuNamespace, or create it in an `up` of its own first."
        )
        yield Likely((), message, rule=NAME_COLLISION)


def risks(edit: Edit) -> Iterator[Found]:
    """Yield an error if a new Kubernetes object takes a name that is still in use.

    The name is either that of an object which the same plan deletes, or that of an existing namespace.
    """
    address = edit.new.address
    is_new = edit.operation == "create" or (edit.operation == "replace" and edit.old.address != address)
    if not (is_new and edit.kind and address.name and known(list(address))) or edit.kind.endswith("Patch"):
        return
    for other in edit.stacks.deleted_at[edit.kind, address]:
        if other is not edit and _api_group(other) == _api_group(edit) and _is_same_cluster(edit, other):
            assert other.step.old
            old_name = other.step.old.name
            what = "its component" if edit.is_ours else "the new resource"
            message = (
                f"creates the {edit.kind} {address.name} as {edit.step.resource.name}, and deletes it as "
                f"{old_name}. `up` fails, or on an older provider succeeds and leaves no {edit.kind}. "
                f"Give {what} an alias, as in aliases=[pulumi.Alias(name=OLD_NAME)], or give the "
                f"{edit.kind} a new name, or delete it in an `up` of its own first."
            )
            yield NAME_COLLISION.found(message, workload_names(other.old.pods))
            return
    if edit.kind == "Namespace":
        yield from _existing_namespace(edit)
