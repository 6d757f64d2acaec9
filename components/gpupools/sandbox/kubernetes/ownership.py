"""Handles field managers before an update, as the real provider does in pkg/await/await.go."""

from collections.abc import Sequence
from copy import deepcopy
from functools import reduce
from typing import Any

from gpupools.core.base.properties import Properties, at, items_at
from gpupools.sandbox.control_plane.api import Api
from gpupools.sandbox.kubernetes.differences import path_in

# The field manager of a plain create. An update applies under a manager of the resource's own.
CREATOR = "pulumi-kubernetes"


def _union(one: Properties, other: Properties) -> Properties:
    return {key: _union(one.get(key, {}), other.get(key, {})) for key in {**one, **other}}


def _is_creators(entry: Properties) -> bool:
    return (entry["manager"], entry["operation"]) == (CREATOR, "Update")


def awaits_handover(live: Properties) -> bool:
    """Return whether the plain create that made an object still owns some of its fields."""
    return any(map(_is_creators, items_at(live, "metadata", "managedFields")))


def hand_over(api: Api, live: Properties, manager: str) -> Properties:
    """Give `manager` the fields that the object's creation set or kubectl edited, and return the live object.

    The real provider does this in an update, though not in its preview.
    """
    entries = items_at(live, "metadata", "managedFields")
    taken = [
        entry
        for entry in entries
        if (_is_creators(entry) or entry["manager"].startswith("kubectl")) and "subresource" not in entry
    ]
    if not taken:
        return live
    own = [
        *taken,
        *(entry for entry in entries if (entry["manager"], entry["operation"]) == (manager, "Apply")),
    ]
    fields = reduce(_union, (entry["fieldsV1"] for entry in own))
    merged = {**own[0], "manager": manager, "operation": "Apply", "fieldsV1": fields}
    value = [merged, *(entry for entry in entries if entry not in own)]
    patch = [{"op": "replace", "path": "/metadata/managedFields", "value": value}]
    return dict(api.call("PATCH", api.path_of(live), patch, "json-patch+json"))


def with_ignored(inputs: Properties, live: Properties, manager: str, ignored: Sequence[str]) -> Properties:
    """Return the manifest to apply, given `inputs` and the `ignore_changes` paths in `ignored`.

    An ignored field is left out if only field managers other than `manager` own it, and is otherwise sent
    with its live value.
    """
    sent = deepcopy(inputs)
    for path in ([str(key) for key in path_in(text)] for text in ignored):
        owners = {
            entry["manager"]
            for entry in items_at(live, "metadata", "managedFields")
            if at(entry, "fieldsV1", *(f"f:{key}" for key in path)) is not None
        }
        parent: Any = at(sent, *path[:-1])
        if not isinstance(parent, dict):
            continue
        if owners and manager not in owners:
            parent.pop(path[-1], None)
        elif (value := at(live, *path)) is not None:
            parent[path[-1]] = value
    return sent
