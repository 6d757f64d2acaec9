"""Merges a workload's `overrides` into the manifest that gpupools generated.

A generated field that would conflict with an override is changed or removed. In this file, "ours" is what
gpupools generated, and "theirs" is what the user wrote in `overrides`.
"""

from typing import Any

from gpupools.core.base.merging import merge
from gpupools.core.base.properties import Properties, at, items_at, mapping_at, plain
from gpupools.core.kube.quantities import amount_of
from gpupools.core.specs.pod import PodSpec

_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(int(value)) if float(value).is_integer() else str(float(value))
    return value


def _with_text(value: Any, key: str = "") -> Any:
    """Return overrides in which the values of labels, annotations, selectors and variables are text.

    YAML reads `port: 8000` as a number, where Kubernetes takes only text.
    """
    if isinstance(value, list):
        return [_with_text(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _text(item) if key in _TEXT_MAPS or (key, name) == ("env", "value") else _with_text(item, name)
        for name, item in value.items()
    }


def _by_name(owner: Any, key: str) -> dict[str, Properties]:
    named = (item for item in items_at(owner, key) if isinstance(at(item, "name"), str))
    return {item["name"]: item for item in named if isinstance(item, dict)}


def _follow_resources(ours: Properties, theirs: Properties) -> None:
    """Edit a container's generated resources (`ours`) to stay valid under the user's override (`theirs`).

    An override may set a resource's request without its limit, or the reverse. The other is then set to match
    where Kubernetes demands it: a device's request must equal its limit, and no request may exceed its limit.
    """
    requests, limits = mapping_at(ours, "requests"), mapping_at(ours, "limits")
    asked, capped = mapping_at(theirs, "requests"), mapping_at(theirs, "limits")
    for key in (asked.keys() ^ capped.keys()) & requests.keys():
        both = {**requests, **asked}[key], {**limits, **capped}.get(key)
        request, limit = (amount_of(key, str(plain(amount))) for amount in both)
        if "/" in key and key in asked and asked[key] is None:
            continue  # The limit stands for it.
        if "/" in key or (request and limit and request > limit):
            follower, value = (limits, asked[key]) if key in asked else (requests, capped[key])
            follower.pop(key, None)
            follower.update({} if value is None else {key: value})


def _drop_other_sources(ours: Properties, theirs: Properties, key: str) -> None:
    """Remove the generated source of each volume or environment variable that the overrides redefine.

    Each can have only one source, such as `value` or `valueFrom`. `ours` is the generated pod spec or
    container, which is edited, and `theirs` is its override. `key` is "volumes" or "env".
    """
    written = _by_name(theirs, key)
    for name, item in _by_name(ours, key).items():
        sources = {field for field, value in written.get(name, {}).items() if value is not None} - {"name"}
        if sources:
            for field in item.keys() - sources - {"name"}:
                del item[field]


def _main_container(pod: Properties) -> Properties:
    return _by_name(pod, "containers").get("main", {})


def overridden_pods(spec: PodSpec) -> list[Properties]:
    """Return, for each pod template of a workload, the part of `overrides` that applies to its pod spec."""
    return [mapping_at(spec.overrides, *path, "spec") for path in spec.template_paths]


def overridden_containers(spec: PodSpec) -> list[Properties]:
    """Return, for each pod template of a workload, the part of `overrides` for its container `main`."""
    return [_main_container(pod) for pod in overridden_pods(spec)]


def _give_way(pod: Properties, their_pod: Properties) -> None:
    """Edit a generated pod spec in place, so that it stays valid when the override `their_pod` is merged in.

    This settles conflicts in resources, volumes, environment variables and mount paths.
    """
    main, their_main = _main_container(pod), _main_container(their_pod)
    _follow_resources(mapping_at(main, "resources"), mapping_at(their_main, "resources"))
    _drop_other_sources(pod, their_pod, "volumes")
    _drop_other_sources(main, their_main, "env")
    mounts = _by_name(their_main, "volumeMounts")
    taken = [mount.get("mountPath") for mount in mounts.values()]
    main["volumeMounts"] = [
        mount for mount in main["volumeMounts"] if mount["name"] in mounts or mount["mountPath"] not in taken
    ]


def overridden(manifest: Properties, overrides: Properties, spec: PodSpec) -> Properties:
    """Return a workload's manifest with `overrides` merged in. `manifest` itself is edited on the way."""
    if not overrides:
        return manifest
    overrides = _with_text(overrides)
    for path in spec.template_paths:
        _give_way(at(manifest, *path, "spec"), mapping_at(overrides, *path, "spec"))
    merged: Properties = merge(manifest, overrides)
    return merged
