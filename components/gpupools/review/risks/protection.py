"""Protection and encryption that a resource loses."""

import re
from collections.abc import Iterator
from typing import Any

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties, at, items_at
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE, BY_POOL_TYPE
from gpupools.core.rules.changes import WEAKENED_GUARD
from gpupools.review.before_after import STORES, Edit
from gpupools.review.risks.infrastructure import layer, pods_on
from gpupools.review.risks.risk import Harm, risk_affecting
from gpupools.review.risks.servers import still_served
from gpupools.stack.notes import PROTECTION

_ENCRYPTION = re.compile(r"encrypt|kmsKey", re.IGNORECASE)


def _is_on(value: Any) -> bool:
    return bool(value) and value not in ("false", "0")


def _lost_encryption(old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            yield from _lost_encryption(*pair)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(({*old, *new}) - {"tags", "labels"}):
            had, has = _is_on(old.get(key)), _is_on(new.get(key))
            if key == "disableEncryption":
                yield from [key] if has and not had and old.get("encryptionProviderKey") else []
            elif _ENCRYPTION.search(key) and "Password" not in key and "Context" not in key:
                yield from [key] if had and not has else []
            else:
                yield from _lost_encryption(old.get(key), new.get(key))


def _is_unprotected(edit: Edit) -> bool:
    old, new = edit.old.props, edit.new.props
    platform = BY_CLUSTER_TYPE.get(edit.type) or BY_POOL_TYPE.get(edit.type)
    if platform and platform.is_protected(old) and not platform.is_protected(new):
        return True
    is_forced = edit.type in STORES and new.get("forceDestroy") is True and not old.get("forceDestroy")
    policies = [at(props, "spec", "persistentVolumeReclaimPolicy", default="Retain") for props in (old, new)]
    return edit.step.loses_protection or is_forced or policies == ["Retain", "Delete"]


def _is_told_of_the_cluster(edit: Edit) -> bool:
    """One key protects a cluster with its network and pools, and one finding says so."""
    return any(
        cluster is not edit and cluster.step.old and cluster.step.new and _is_unprotected(cluster)
        for cluster in edit.sides.edits
        if cluster.type in BY_CLUSTER_TYPE and cluster.old.cluster == edit.old.cluster
    )


def _logs_deleted(cluster: Properties) -> set[str]:
    options = (
        option for option in items_at(cluster, "deleteOptions") if at(option, "deleteMode") == "delete"
    )
    return {kind for option in options if (kind := str(at(option, "resourceType"))).startswith("SLS")}


def _budget_harms(edit: Edit) -> Iterator[Harm]:
    labels = at(edit.old.props, "spec", "selector", "matchLabels")
    if pods := still_served(edit, labels):
        advice = "Draining nodes may then stop all its replicas at once."
        yield risk_affecting(
            WEAKENED_GUARD, f"removes the disruption budget {edit.old.address[1]}", pods, advice
        )


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.kind == "PodDisruptionBudget" and edit.operation == "delete":
        yield from _budget_harms(edit)
    if edit.type == PROTECTION and edit.step.loses_protection:
        is_told = any(
            other.step.loses_protection for other in edit.sides.edits if not other.step.is_component
        )
        advice = "A destroy can then delete everything. Restore the protection afterwards."
        if not is_told:
            yield Harm(WEAKENED_GUARD, f"lifts the stack's deletion protection. {advice}")
    if not edit.step.old or not edit.step.new or edit.type.startswith(("pulumi:", "gpupools:")):
        return
    kind, name = layer(edit), edit.step.resource.name
    what = f"the {kind or STORES.get(edit.type) or edit.type.rpartition(':')[2]} {name}"
    if _is_unprotected(edit) and not (kind and _is_told_of_the_cluster(edit)):
        advice = "The next change can then delete it. Restore the protection afterwards."
        yield risk_affecting(
            WEAKENED_GUARD, f"lifts the deletion protection of {what}", pods_on(edit) if kind else [], advice
        )
    if at(edit.old.props, "recycleBin", "status") == "Enable" != at(edit.new.props, "recycleBin", "status"):
        yield Harm(WEAKENED_GUARD, f"turns off the recycle bin of {what}, which empties it.")
    if logs := _logs_deleted(edit.new.props) - _logs_deleted(edit.old.props):
        yield Harm(
            WEAKENED_GUARD, f"has {listing(sorted(logs))} deleted with {what}, where they were retained."
        )
    if not edit.kind and (lost := list(dict.fromkeys(_lost_encryption(edit.old.props, edit.new.props)))):
        yield risk_affecting(
            WEAKENED_GUARD,
            f"turns off the encryption of {what} ({listing(lost)})",
            pods_on(edit) if kind else [],
        )
