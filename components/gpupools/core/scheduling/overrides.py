"""Merges a workload's `overrides` into its manifest. A field of ours that clashes with one gives way."""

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
    """Edit our requests and limits to suit an override that gives only one of the two.

    A device's request must equal its limit, and no request may pass its limit.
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
    """Remove our source of each volume or variable to which the overrides give another.

    It can have only one.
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
    """Return what a workload's `overrides` say of the pod spec of each of its templates."""
    return [mapping_at(spec.overrides, *path, "spec") for path in spec.template_paths]


def overridden_containers(spec: PodSpec) -> list[Properties]:
    """Return what a workload's `overrides` say of the container `main` of each of its templates."""
    return [_main_container(pod) for pod in overridden_pods(spec)]


def _give_way(pod: Properties, their_pod: Properties) -> None:
    """Edit our pod spec so that merging theirs into it gives a valid pod."""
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
