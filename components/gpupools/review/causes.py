"""Names the properties that a step changes, and shows the values of those that cannot hold a secret."""

import re
from typing import Any

from gpupools.core.base.merging import changed_paths, differ
from gpupools.core.base.properties import UNKNOWN, Properties, at, known
from gpupools.core.base.redaction import masked
from gpupools.core.clouds.platform import Platform
from gpupools.core.clouds.registry import BY_POOL_TYPE
from gpupools.core.kube.dry_runs import BLANKABLE
from gpupools.features.jobs.manifests import REVISION, RUN_ID
from gpupools.review.plan import Step
from gpupools.stack.from_resources.objects import has_our_parent
from gpupools.stack.notes import note_of

_SAFE_TO_SHOW = re.compile(
    r"(?:scalingConfig\.|spec\.|spec\.template\.spec\.containers\.\d+\.(?:resources\.limits\.)?)?"
    r"(image|replicas|parallelism|nvidia\.com/gpu|memory|version|clusterVersion|m(?:in|ax)Size|desiredSize"
    r"|m(?:in|ax)NodeCount|instanceTypes|flavorId|spotStrategy)(?:\.\d+)?"
)


def _short_name(path: str) -> str:
    """Return what a reader calls the field at a Kubernetes path, such as "image"."""
    if path.endswith(RUN_ID):
        return "runId"
    path = path.removeprefix("spec.").removeprefix("template.spec.")
    parts = [part for part in path.split(".") if not part.isdigit()] or [path]
    if parts[0] == "containers":
        return parts[1] if len(parts) > 1 else "containers"
    return ".".join(parts[: parts.index("metadata") + 2]) if "metadata" in parts else parts[0]


def field_name(path: str) -> str:
    """Return the top-level field of a property path, or two levels under `spec` and `metadata`.

    For example, "metadata.labels.team" gives "metadata.labels". The result holds no key that a user chose.
    """
    parts = re.split(r"[.\[]", path)
    return ".".join(parts[: 2 if parts[0] in ("spec", "metadata") else 1])


def _value_at(value: Any, path: str) -> Any:
    """Return the value at a dotted path, whose keys may have dots of their own."""
    if not path:
        return value
    if not isinstance(value, list | dict):
        return None
    for key, child in enumerate(value) if isinstance(value, list) else value.items():
        if f"{path}.".startswith(f"{key}."):
            return _value_at(child, path[len(str(key)) + 1 :])
    return None


def _without_revision(paths: list[str], new: Properties) -> list[str]:
    """Return the changed paths, less those that changed only because they hold the Job's revision digest.

    `new` is the Job's new inputs. The revision annotation is always dropped. Other paths whose values contain
    the digest are kept only if nothing else changed.
    """
    revision = at(new, "metadata", "annotations", REVISION)
    paths = [path for path in paths if REVISION not in path]
    return [path for path in paths if not revision or str(revision) not in str(_value_at(new, path))] or paths


def edited_paths(step: Step) -> list[str]:
    """Return the dotted paths of the inputs that a step changes.

    A plan masks secrets, so comparing the inputs cannot show that a secret changed. If the old inputs have
    any masked or unknown value, the paths in the provider's own diff are added.
    """
    if not step.old or not step.new or step.operation == "same":
        return []
    hidden = [] if known(step.old.props) else [re.sub(r"\[(\d+)\]", r".\1", path) for path in step.diffs]
    # A component makes one of these unknown to skip a dry run. Its value does not change.
    metadata = at(step.new.props, "metadata") if has_our_parent(step.new) else None
    blanked = [".".join(keys) for keys in BLANKABLE if at(metadata, *keys) == UNKNOWN]
    paths = [*changed_paths(step.old.props, step.new.props), *hidden]
    return [path for path in paths if path.removeprefix("metadata.") not in blanked]


def _reservation_keys(paths: list[str]) -> list[str]:
    """Translate the changed paths in an ACS pool's note to config keys, such as `maxNodes`.

    An ACS pool has no cloud resource, so an edit of it shows only in its component's note.
    """
    keys = (
        path.split(".")[2 if path.startswith("note.reservation.") else 1] for path in paths if "." in path
    )
    return ["maxNodes" if key == "nodes" else key for key in keys]


def _pool_replacement_causes(
    platform: Platform, old: Properties, new: Properties, reasons: list[str]
) -> list[str]:
    """Return the names of the properties whose change replaces a node pool.

    gpupools forces a replacement by changing a digest in the pool's name, so Pulumi's `reasons` blame the
    name. This lists the properties behind that digest instead.
    """
    before, after = platform.pool_identity(old), platform.pool_identity(new)
    changed = [key for key in sorted({*before, *after}) if differ(before.get(key), after.get(key))]
    return [*changed, *(reason for reason in reasons if not changed or reason != platform.pool_name_key)]


def causes(step: Step) -> list[str]:
    """Return the names of the properties that cause an update or a replacement."""
    if not step.old or not step.new:
        return []
    paths = edited_paths(step)
    if "reservation" in note_of(step.new):
        names = _reservation_keys(paths)
    elif step.operation == "replace" and (platform := BY_POOL_TYPE.get(step.resource.type)):
        names = _pool_replacement_causes(platform, step.old.props, step.new.props, step.reasons)
    elif step.resource.type.startswith("kubernetes:"):
        names = [_short_name(path) for path in _without_revision(paths, step.new.props)]
        if not names and (step.old.provider != step.new.provider or "provider" in step.reasons):
            names = ["its provider"]
    elif step.operation == "replace" and step.reasons:
        names = step.reasons
    else:
        names = [path.partition(".")[0] for path in paths]
    return list(dict.fromkeys(names))


def _plain_text(value: Any) -> str | None:
    items = value if isinstance(value, list) else [value]
    is_plain = known(value) and all(isinstance(item, str | int | float) for item in items)
    return masked(" and ".join(map(str, items))) if is_plain else None


def changed_values(step: Step) -> list[str]:
    """Return texts such as "maxSize 4 → 1", for the changed values that are safe to show."""
    shown = []
    for match in filter(None, map(_SAFE_TO_SHOW.fullmatch, edited_paths(step))):
        path = match.string[: match.end(1)]
        old, new = (
            _plain_text(_value_at(state.props, path)) if state else None for state in (step.old, step.new)
        )
        if old and new and old != new:
            shown.append(f"{match[1]} {old} → {new}")
    return list(dict.fromkeys(shown))
