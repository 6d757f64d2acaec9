"""Which properties a step changes, and those of their values that can be no secret."""

import re
from typing import Any

from gpupools.core.base.merging import changed_paths, differ
from gpupools.core.base.properties import Properties, at, known
from gpupools.core.base.redaction import masked
from gpupools.core.clouds.registry import BY_POOL_TYPE
from gpupools.features.jobs.manifests import REVISION, RUN_ID
from gpupools.review.plan import Step
from gpupools.stack.notes import note_of

_SHOWN = re.compile(
    r"(?:scalingConfig\.|spec\.|spec\.template\.spec\.containers\.\d+\.(?:resources\.limits\.)?)?"
    r"(image|replicas|parallelism|nvidia\.com/gpu|memory|version|clusterVersion|m(?:in|ax)Size|desiredSize"
    r"|m(?:in|ax)NodeCount|instanceTypes|flavorId|spotStrategy)(?:\.\d+)?"
)


def _short(path: str) -> str:
    if path.endswith(RUN_ID):
        return "runId"
    path = path.removeprefix("spec.").removeprefix("template.spec.")
    parts = [part for part in path.split(".") if not part.isdigit()] or [path]
    if parts[0] == "containers":
        return parts[:2][-1]
    return ".".join(parts[: parts.index("metadata") + 2]) if "metadata" in parts else parts[0]


def field_name(path: str) -> str:
    """Return the start of a path, which names a field and holds no key that a user chose."""
    parts = re.split(r"[.\[]", path)
    return ".".join(parts[: 2 if parts[0] in ("spec", "metadata") else 1])


def _value_at(value: Any, path: str) -> Any:
    """A key may have dots of its own."""
    if not path:
        return value
    children = dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
    for key, child in children.items():
        if f"{path}.".startswith(f"{key}."):
            return _value_at(child, path[len(str(key)) + 1 :])
    return None


def _authored(paths: list[str], new: Properties) -> list[str]:
    """Without the fields that only carry a Job's revision, which any edit changes."""
    revision = at(new, "metadata", "annotations", REVISION)
    paths = [path for path in paths if REVISION not in path]
    return [path for path in paths if not revision or str(revision) not in str(_value_at(new, path))] or paths


def edited_paths(step: Step) -> list[str]:
    """A secret looks the same on both sides, so there the provider's own diff is added."""
    if not step.old or not step.new or step.operation == "same":
        return []
    hidden = [] if known(step.old.props) else [re.sub(r"\[(\d+)\]", r".\1", path) for path in step.diffs]
    return [*changed_paths(step.old.props, step.new.props), *hidden]


def causes(step: Step) -> list[str]:
    """Property names."""
    if not step.old or not step.new:
        return []
    paths, reasons = edited_paths(step), step.reasons
    if "reservation" in note_of(step.new):
        keys = (
            path.split(".")[2 if path.startswith("note.reservation.") else 1] for path in paths if "." in path
        )
        return list(dict.fromkeys("maxNodes" if key == "nodes" else key for key in keys))
    if step.operation == "replace" and (platform := BY_POOL_TYPE.get(step.resource.type)):
        # Our own pools are replaced through their name, which stands for these.
        before, after = platform.pool_identity(step.old.props), platform.pool_identity(step.new.props)
        real = [key for key in sorted({*before, *after}) if differ(before.get(key), after.get(key))]
        reasons = [*real, *(reason for reason in reasons if not real or reason != platform.pool_name_key)]
        return list(dict.fromkeys(reasons))
    if step.resource.type.startswith("kubernetes:"):
        edited = list(dict.fromkeys(_short(path) for path in _authored(paths, step.new.props)))
        has_moved = step.old.provider != step.new.provider or "provider" in reasons
        return edited or (["its provider"] if has_moved else [])
    if step.operation == "replace" and reasons:
        return reasons
    return list(dict.fromkeys(path.partition(".")[0] for path in paths))


def _plain_text(value: Any) -> str | None:
    items = value if isinstance(value, list) else [value]
    is_plain = known(value) and all(isinstance(item, str | int | float) for item in items)
    return masked(" and ".join(map(str, items))) if is_plain else None


def values(step: Step) -> list[str]:
    """Such as "maxSize 4 → 1", for a cluster, a pool or a workload."""
    shown = []
    for match in filter(None, map(_SHOWN.fullmatch, edited_paths(step))):
        path = match.string[: match.end(1)]
        old, new = (
            _plain_text(_value_at(state.props, path)) if state else None for state in (step.old, step.new)
        )
        if old and new and old != new:
            shown.append(f"{match[1]} {old} → {new}")
    return list(dict.fromkeys(shown))
