"""Diffs Kubernetes objects as the real provider's pkg/provider/diff.go does, replacements included."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pulumi.runtime.proto import provider_pb2

from gpupools.core.base.properties import Properties, at
from gpupools.core.kube.quantities import amount_of

AUTONAMED = "pulumi.com/autonamed"
KeyPath = tuple[str | int, ...]


def _under_spec(fields: str) -> list[str]:
    return [f"spec.{field}" for field in fields.split()]


_REPLACING = {
    "Job": _under_spec("completions parallelism selector template"),
    "Deployment": _under_spec("selector"),
    "DaemonSet": _under_spec("selector"),
    "StatefulSet": _under_spec(
        "podManagementPolicy revisionHistoryLimit selector serviceName volumeClaimTemplates"
    ),
    "Service": _under_spec("clusterIP"),
    "PersistentVolume": _under_spec("csi fc flexVolume hostPath iscsi local nfs"),
    "PersistentVolumeClaim": _under_spec("accessModes selector storageClassName volumeName"),
    "ResourceQuota": _under_spec("scopes"),
    # The real list names nearly every field of a pod.
    "Pod": ["spec"],
    "Secret": ["type", "data", "stringData"],
    "ConfigMap": ["data", "binaryData"],
    "RoleBinding": ["roleRef"],
    "ClusterRoleBinding": ["roleRef"],
    "StorageClass": ["parameters", "provisioner"],
}


def path_in(text: str) -> KeyPath:
    """Split a Pulumi property path into its keys: `a.b[0]["c.d"]` gives ("a", "b", 0, "c.d")."""
    parts = re.findall(r'\["(.*?)"\]|\[(\d+)\]|([^.\[]+)', text)
    return tuple(int(index) if index else quoted or bare for quoted, index, bare in parts)


def _shown(path: KeyPath) -> str:
    """Join keys into a Pulumi property path: ("a", "b", 0) gives `a.b[0]`."""
    return "".join(
        f"[{json.dumps(key)}]" if isinstance(key, int) or re.search(r'[."\[\]]', key) else f".{key}"
        for key in path
    ).removeprefix(".")


def _changes(old: Any, new: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield each path that differs, with ADD, DELETE or UPDATE."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield path, "ADD" if old is None else "DELETE" if new is None else "UPDATE"


def _is_ignored(path: KeyPath, ignored: Sequence[str]) -> bool:
    # The real provider looks paths up in another spelling, so it misses any with a key such as job-name.
    is_missed = any(re.fullmatch(r'[^."\[\]]*[-/][^."\[\]]*', str(key)) for key in path)
    return not is_missed and any(path[: len(prefix)] == prefix for prefix in map(path_in, ignored))


def _in_a_namespace(manifest: Properties) -> Properties:
    metadata = manifest.get("metadata")
    is_known = isinstance(metadata, dict)
    return (
        {**manifest, "metadata": {"namespace": "default", **manifest["metadata"]}} if is_known else manifest
    )


def compare(old: Properties, new: Properties, ignored: Sequence[str], *, in_place: bool) -> Any:
    """Return the DiffResponse from manifest `old` to `new`, skipping the property paths in `ignored`.

    With `in_place`, only a new name or namespace forces a replacement. Otherwise so does a change to a field
    that `_REPLACING` lists for the object's kind.
    """
    old, new = _in_a_namespace(old), _in_a_namespace(new)
    fields = ["metadata.name", "metadata.namespace", *([] if in_place else _REPLACING.get(new["kind"], []))]
    fixed = [keys for field in fields if at(old, *(keys := tuple(field.split(".")))) != at(new, *keys)]
    kinds = {
        _shown(path): f"{kind}_REPLACE"
        if any(path[: len(field)] == field[: len(path)] for field in fixed)
        else kind
        for path, kind in _changes(old, new)
        if not _is_ignored(path, ignored)
    }
    replaces = [path for path, kind in kinds.items() if kind.endswith("REPLACE")]
    keeps_name = all(at(old, "metadata", key) == at(new, "metadata", key) for key in ("name", "namespace"))
    response, change = provider_pb2.DiffResponse, provider_pb2.PropertyDiff
    return response(
        changes=response.DIFF_SOME if kinds else response.DIFF_NONE,
        replaces=replaces,
        hasDetailedDiff=True,
        detailedDiff={path: change(kind=change.Kind.Value(kind)) for path, kind in kinds.items()},
        deleteBeforeReplace=bool(
            replaces and keeps_name and not at(new, "metadata", "annotations", AUTONAMED)
        ),
    )


def pruned(live: Any, written: Any, key: str = "") -> Any:
    """Return the live object cut down to the fields that `written`, the program's inputs, sets.

    A quantity that equals the written one keeps the written spelling, such as "1000m" for "1". `key` is the
    field that the recursion has reached.
    """
    if isinstance(live, dict) and isinstance(written, dict):
        # The API server leaves out most empty values.
        return {
            name: pruned(live.get(name, value), value, key if key in ("requests", "limits", "hard") else name)
            for name, value in written.items()
            if name in live or not value
        }
    if isinstance(live, list) and isinstance(written, list):
        return [pruned(now, value) for now, value in zip(live, written, strict=False)]
    is_quantity = key in ("requests", "limits", "hard", "storage", "sizeLimit")
    return written if is_quantity and amount_of("cpu", str(live)) == amount_of("cpu", str(written)) else live
