"""Tells what an edit does to a CCE node pool that exists.

The provider sends `initialNodeCount` with every update, and CCE takes that as the pool's new size. It also
sends the extension scale groups without their ids, so CCE deletes each and makes it anew. An update
therefore removes the nodes beyond that count, and any node in an extension group.
"""

from collections.abc import Collection
from typing import Any

from gpupools.core.base.merging import differ
from gpupools.core.base.properties import Properties, at, known, to_int
from gpupools.core.clouds.cce.pool_properties import REPLACING_FIELDS

# The fields that gpupools may send and that change in place. Overrides can add others.
_IN_PLACE = (
    "extensionScaleGroups initialNodeCount labels maxNodeCount minNodeCount os priority scallEnable "
    "tags taints"
).split()


def _without_zeros(value: Any) -> Any:
    """Return a value without its zeros, falses and empty parts, which a refresh stores for unset fields."""
    if isinstance(value, dict):
        return {key: _without_zeros(item) for key, item in value.items() if item}
    return [_without_zeros(item) for item in value] if isinstance(value, list) else value or None


def _differs(key: str, old: Properties, new: Properties) -> bool:
    had, has = old.get(key), new.get(key)
    return known([had, has]) and differ(_without_zeros(had), _without_zeros(has))


def in_place_fields(new: Properties) -> list[str]:
    """Return the names of the pool's fields that can be edited without replacing it.

    A field whose value in `new` is not known yet is left out.
    """
    fields = {*_IN_PLACE, *new} - {*REPLACING_FIELDS, "name", "clusterId", "enableForceNew", "password"}
    return sorted(field for field in fields if known(new.get(field)))


def edited_fields(old: Properties, new: Properties, own_tags: Collection[str]) -> list[str]:
    """Return the names of the fields that differ between `old` and `new`, and need an update in place.

    `tags` counts only if a key in `own_tags`, the tags set on the pool itself, differs. An update can remove
    nodes, so a change to the tags that the pool inherits from its cluster is not worth an update.
    """
    # The autoscaler moves the count of a pool that scales, and a refresh records that.
    skipped = ("tags", "initialNodeCount") if new.get("scallEnable") else ("tags",)
    edited = [field for field in in_place_fields(new) if field not in skipped and _differs(field, old, new)]
    is_retagged = any(at(old, "tags", key) != at(new, "tags", key) for key in own_tags)
    return [*edited, "tags"] if is_retagged else edited


def is_replaced(old: Properties, new: Properties) -> bool:
    """Return whether going from the properties `old` to `new` replaces the pool.

    A GPU pool's name holds a digest of the fields that replace it, so the names are compared. The system pool
    is given no name, so its flavour and key pair are compared.
    """
    return any(_differs(key, old, new) for key in (["name"] if "name" in new else ["flavorId", "keyPair"]))


def loses_nodes(old: Properties, new: Properties, nodes: int) -> bool:
    """Return whether updating a pool that now has `nodes` nodes would remove some as a side effect."""
    if old.get("extensionScaleGroups"):
        return nodes > 0
    return bool(new.get("scallEnable")) and nodes > (to_int(new.get("initialNodeCount")) or 0)
