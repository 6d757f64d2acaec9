"""The resources that may use accelerators in a way that no reader follows."""

import re
from collections.abc import Iterator

from gpupools.core.base.field_path import Field, Path
from gpupools.core.base.resource import Resource
from gpupools.core.catalog.machines import Catalog
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.pod_templates.kinds import templates_of
from gpupools.core.kube.well_known import ANY_ACCELERATOR
from gpupools.stack.addons import ADDONS

# Components whose objects are resources of their own, once a preview can render them.
_RENDERED = re.compile(
    r"kubernetes:(helm\.sh/v\d:Chart|yaml(/v2)?:Config(File|Group)|kustomize(/v2)?:Directory)"
)
_OUR_GROUPS = {group for addon in ADDONS.values() for group in addon.groups}
# Rules read quotas, and the others only describe or hide things.
_HARMLESS = ("ResourceQuota", "CustomResourceDefinition", "Secret", "Role", "ClusterRole")
# Their pods or devices are described somewhere else.
_INDIRECT = ("TrainJob", "ResourceClaim", "ResourceClaimTemplate")
_GPU_FIELD = re.compile(r"(?:^|[-_])(?:[gG]pu|GPU|[aA]ccelerator)s?(?![a-z])|[a-z](?:Gpu|GPU|Accelerator)")
# Those that ask for GPUs, and not settings about them such as gpuUtilizationThreshold.
_CLOUD_GPU_FIELD = re.compile(r"gpu(s|Count|Amount|Num|Spec|Type|Config|Memory|MemorySize)?")
_GPU_PROFILE = re.compile(r"(nvidia|amd)-(gpu|tesla)-")
_TYPE_FIELDS = ("instanceType", "instanceTypes", "flavorId", "flavorName")
_NOTHING: tuple[object, ...] = (None, False, "", "0", [], {})
_CLOUDS = ("alicloud", "huaweicloud")


def is_rendered(resource: Resource) -> bool:
    return bool(_RENDERED.fullmatch(resource.type))


def _within(place: Field, skipped: list[Path]) -> Iterator[Field]:
    inner = (
        place if isinstance(place.value, list) else place.entries() if isinstance(place.value, dict) else ()
    )
    for item in (item for item in inner if item.path not in skipped and item.value not in _NOTHING):
        yield item
        yield from _within(item, skipped)


def _names_accelerator(place: Field) -> bool:
    return bool(ANY_ACCELERATOR.search(place.key) or ANY_ACCELERATOR.search(place.text))


def _suggests_accelerator(place: Field) -> bool:
    """An operator may have words of its own for one."""
    is_field = place.key.isidentifier() and _GPU_FIELD.search(place.key)
    return bool(is_field or _GPU_PROFILE.match(place.text)) or _names_accelerator(place)


def why_object_unsupported(made: KubernetesObject) -> str | None:
    root, kind = Field(made.manifest), made.kind.removesuffix("Patch")
    if (made.group, kind) == ("helm.sh", "Release"):
        if made.ours and root["name"].text in ADDONS:
            return None
        return "a preview does not show the objects of a Helm release. Use helm.v4.Chart, which lists them"
    is_custom = "." in made.group and not made.group.endswith(".k8s.io")
    if kind in _HARMLESS or (made.ours and made.group in _OUR_GROUPS):
        return None
    if kind in _INDIRECT:
        return f"what a {kind} needs is set in other objects, which no rule reads"
    parts = templates_of(made.api_version, made.kind, made.manifest)
    if parts and not is_custom:
        return None
    if is_custom and not parts and root["spec"].is_unknown:
        return f"the spec of this {made.kind} is unknown until the update"
    # In a kind that is read, only what lies outside its templates is left.
    places = _within(root, [("metadata",), ("status",), *(part.place.path for part in parts)])
    found = next(
        filter(_suggests_accelerator if is_custom and not parts else _names_accelerator, places), None
    )
    return (
        None if found is None else f"this {made.kind} mentions an accelerator at {found}, which no rule reads"
    )


def why_resource_unsupported(resource: Resource, catalog: Catalog) -> str | None:
    """About a resource that is neither a cluster nor a pool."""
    cloud, kind = resource.type.partition(":")[0], resource.type.rpartition(":")[2]
    if cloud not in _CLOUDS:
        return None
    for place in _within(Field(resource.props), [("tags",)]):
        is_type = any(step in _TYPE_FIELDS for step in place.path[-2:]) and place.text
        has_gpu = is_type and catalog.get(place.text, cloud).gpu_model
        if has_gpu or _CLOUD_GPU_FIELD.fullmatch(place.key):
            return f"this {kind} has GPUs outside any pool ({place}), so no rule or cost counts them"
    return None
