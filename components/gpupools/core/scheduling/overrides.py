"""`overrides`, merged into a manifest. Where one clashes with a field that we added, ours gives way."""

from typing import Any

from gpupools.core.base.merging import merge
from gpupools.core.base.properties import Properties, at, items_at, plain
from gpupools.core.kube.quantities import amount_of

_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(int(value)) if float(value).is_integer() else str(float(value))
    return value


def _with_text(value: Any, key: str = "") -> Any:
    """YAML reads `port: 8000` as a number, where Kubernetes takes only text."""
    if isinstance(value, list):
        return [_with_text(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _text(item) if key in _TEXT_MAPS or (key, name) == ("env", "value") else _with_text(item, name)
        for name, item in value.items()
    }


def _map_at(value: Any, *path: str) -> Properties:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def _by_name(owner: Any, key: str) -> dict[str, Properties]:
    named = (item for item in items_at(owner, key) if isinstance(at(item, "name"), str))
    return {item["name"]: item for item in named if isinstance(item, dict)}


def main_container(manifest: Any) -> Properties:
    """Of a manifest, or of overrides."""
    return _by_name(at(manifest, "spec", "template", "spec"), "containers").get("main", {})


def _follow_resources(ours: Properties, theirs: Properties) -> None:
    """A device's request must equal its limit, and no request may pass its limit."""
    requests, limits = _map_at(ours, "requests"), _map_at(ours, "limits")
    asked, capped = _map_at(theirs, "requests"), _map_at(theirs, "limits")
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
    """A volume or a variable has one source."""
    written = _by_name(theirs, key)
    for name, item in _by_name(ours, key).items():
        if sources := {field for field, value in written.get(name, {}).items() if value is not None} - {
            "name"
        }:
            for field in item.keys() - sources - {"name"}:
                del item[field]


def _give_way(manifest: Properties, overrides: Properties) -> None:
    spec, pod = manifest["spec"], manifest["spec"]["template"]["spec"]
    their_pod, theirs = _map_at(overrides, "spec", "template", "spec"), main_container(overrides)
    main = main_container(manifest)
    if their_pod.get("restartPolicy") == "OnFailure" and "backoffLimitPerIndex" in spec:
        spec["backoffLimit"] = spec.pop("backoffLimitPerIndex")
    if (
        their_pod.get("restartPolicy") == "OnFailure"
        or at(overrides, "spec", "podReplacementPolicy") == "TerminatingOrFailed"
    ):
        spec.pop("podFailurePolicy", None)
    _follow_resources(_map_at(main, "resources"), _map_at(theirs, "resources"))
    _drop_other_sources(pod, their_pod, "volumes")
    _drop_other_sources(main, theirs, "env")
    mounts = _by_name(theirs, "volumeMounts")
    taken = [mount.get("mountPath") for mount in mounts.values()]
    main["volumeMounts"] = [
        mount for mount in main["volumeMounts"] if mount["name"] in mounts or mount["mountPath"] not in taken
    ]


def overridden(manifest: Properties, overrides: Properties) -> Properties:
    """`manifest` is a fresh one, and is edited."""
    if not overrides:
        return manifest
    overrides = _with_text(overrides)
    _give_way(manifest, overrides)
    merged: Properties = merge(manifest, overrides)
    return merged
