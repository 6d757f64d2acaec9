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


def edited_fields(
    old: Properties, new: Properties, own_tags: Collection[str], overridden: Collection[str]
) -> list[str]:
    """Return the names of the fields that differ between `old` and `new`, and need an update in place.

    `tags` counts only if a key in `own_tags`, the tags set on the pool itself, differs. An update can remove
    nodes, so a change to the tags that the pool inherits from its cluster is not worth an update.
    `overridden` has the fields that the pool's overrides set, before or after the edit.
    """
    # The autoscaler moves the count of a pool that scales, and a refresh records that.
    skipped = ("tags", "initialNodeCount") if new.get("scallEnable") else ("tags",)
    # An override that was removed is no longer in `new`, but its removal is an edit too.
    removed = {field: None for field in overridden if field not in new}
    fields = in_place_fields({**new, **removed})
    if "name" in overridden:
        fields.append("name")
    edited = [field for field in fields if field not in skipped and _differs(field, old, new)]
    tags = [(at(old, "tags", key), at(new, "tags", key)) for key in own_tags]
    is_retagged = any(had != has for had, has in tags if known([had, has]))
    return [*edited, "tags"] if is_retagged else edited


def _only_keys_of(new: Any, old: Any) -> Any:
    """Return `old` without the nested keys that `new` lacks, such as those that a refresh filled in."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: _only_keys_of(value, old.get(key)) for key, value in new.items()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(_only_keys_of, new, old))
    return old


def is_replaced(old: Properties, new: Properties, overridden: Collection[str]) -> bool:
    """Return whether going from the properties `old` to `new` replaces the pool.

    The name that gpupools gives a pool holds a digest of the fields that replace it, so the names are
    compared. The system pool has no such name, nor has a pool whose `overridden` fields include `name`. For
    those the fields themselves are compared.
    """
    if "name" in new and "name" not in overridden:
        return _differs("name", old, new)
    sent = {key: new.get(key) for key in REPLACING_FIELDS if key in new or key in overridden}
    markets = [at(props, "extendParams", "marketType") or None for props in (old, new)]
    is_market_edited = known(markets) and markets[0] != markets[1]
    return is_market_edited or any(_differs(key, _only_keys_of(sent, old), sent) for key in sent)


def loses_nodes(old: Properties, new: Properties, nodes: int) -> bool:
    """Return whether updating a pool that now has `nodes` nodes would remove some as a side effect.

    Lowering the size of a pool that does not scale removes nodes on purpose, so it does not count.
    """
    if old.get("extensionScaleGroups"):
        return nodes > 0
    had, has = (to_int(props.get("initialNodeCount")) or 0 for props in (old, new))
    is_shrunk = has < had and not (old.get("scallEnable") or new.get("scallEnable"))
    return nodes > has and not is_shrunk
