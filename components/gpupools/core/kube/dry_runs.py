"""Says when the dry run of an object's first update would fail although the update itself would not.

Since 4.29 Pulumi's Kubernetes provider creates an object under one field manager, and updates it by
server-side apply under another. It hands the fields over in the first real update, but not in a preview. So
until then a dry run keeps each field that an edit removes, and the API server may refuse the mixture: two
ports of one name, a probe with two handlers, or a variable with both `value` and `valueFrom`.

The provider skips the dry run of an object that holds an unknown value. `runtime/stored_objects.py` uses
that, on one of the `BLANKABLE` values.
"""

from collections.abc import Iterator
from typing import Any

from gpupools.core.base.names import normalize_key
from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at

# Values in `metadata` that never change and that no rule reads, so a preview can do without one of them.
# The label `app.kubernetes.io/managed-by` would not do, since the provider may overwrite it.
BLANKABLE = (("annotations", "pulumi.com/patchForce"), ("labels", "app"))

# The keys by which server-side apply tells the items of a list apart.
_ITEM_KEYS = ("name", "port", "containerport", "protocol", "mountpath", "devicepath")
_Path = tuple[Any, ...]


def awaits_handover(live: Properties) -> bool:
    """Return whether a live object still has fields that belong to the provider's create."""
    return any(
        (at(entry, "manager"), at(entry, "operation")) == ("pulumi-kubernetes", "Update")
        for entry in items_at(live, "metadata", "managedFields")
    )


def _leaves(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield each innermost value with its path, in which a list's item goes by its keys if it has any."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            # The SDK takes `container_port` too, and stores it as `containerPort`.
            yield from _leaves(item, (*path, normalize_key(str(key))))
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            fields = {normalize_key(str(key)): field for key, field in item.items()}
            keys = tuple(fields[key] for key in _ITEM_KEYS if isinstance(fields.get(key), str | int | float))
            yield from _leaves(item, (*path, keys or index))
    elif value is not None:
        yield path, value


def swaps_fields(stored: Any, new: Any) -> bool:
    """Return whether an edit of a `spec` both removes a field and sets another.

    Only then can the dry run mislead. If the edit only sets fields, the dry run is exact, and if it only
    removes some, the dry run sees the object as it is now. Labels, annotations and images do not count: they
    clash with no other field, and a program's transformations often change them after this comparison. Nor
    does what is secret in `stored`, where it is UNKNOWN.
    """
    before, after = dict(_leaves(stored)), dict(_leaves(new))
    hidden = [path for path, value in before.items() if value == UNKNOWN]

    def counts(path: _Path) -> bool:
        is_hidden = any(path[: len(prefix)] == prefix for prefix in hidden)
        return not is_hidden and not {"labels", "annotations", "image"}.intersection(path)

    removed = (path for path in before if path not in after)
    changed = (path for path, value in after.items() if before.get(path) != value)
    return any(map(counts, removed)) and any(map(counts, changed))
