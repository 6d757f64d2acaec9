"""Explains why a resource may use GPUs or other accelerators in a way that the rules cannot check."""

import re
from collections.abc import Iterator

from gpupools.core.base.field_path import Field, Path
from gpupools.core.base.resource import Resource
from gpupools.core.catalog.machines import CLOUDS, Catalog
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.pod_templates.kinds import templates_of
from gpupools.core.kube.well_known import ANY_ACCELERATOR
from gpupools.stack.addons import ADDONS

# Components whose objects are resources of their own, once a preview can render them.
_RENDERED = re.compile(
    r"kubernetes:(helm\.sh/v\d:Chart|yaml(/v2)?:Config(File|Group)|kustomize(/v2)?:Directory)"
)
_OUR_GROUPS = {group for addon in ADDONS.values() for group in addon.groups}
# Kinds that need no warning: the rules read ResourceQuotas, and the other kinds run no pods.
_HARMLESS = ("ResourceQuota", "CustomResourceDefinition", "Secret", "Role", "ClusterRole")
# Kinds whose pods or devices are described in other objects.
_INDIRECT = ("TrainJob", "ResourceClaim", "ResourceClaimTemplate")
_GPU_FIELD = re.compile(r"(?:^|[-_])(?:[gG]pu|GPU|[aA]ccelerator)s?(?![a-z])|[a-z](?:Gpu|GPU|Accelerator)")
# A cloud resource's fields that ask for GPUs, and not settings such as gpuUtilizationThreshold.
_CLOUD_GPU_FIELD = re.compile(r"gpu(s|Count|Amount|Num|Spec|Type|Config|Memory|MemorySize)?")
_GPU_PROFILE = re.compile(r"(nvidia|amd)-(gpu|tesla)-")
_TYPE_FIELDS = ("instanceType", "instanceTypes", "flavorId", "flavorName")
_NOTHING: tuple[object, ...] = (None, False, "", "0", [], {})


def is_rendered(resource: Resource) -> bool:
    """Return whether a resource is a Helm chart, YAML files or a kustomization that Pulumi expands.

    The Kubernetes objects in such a resource become child resources of their own.
    """
    return bool(_RENDERED.fullmatch(resource.type))


def _fields_within(field: Field, skipped: list[Path]) -> Iterator[Field]:
    """Yield every field nested in `field`, except the empty ones and those at or under a `skipped` path."""
    if not isinstance(field.value, list | dict):
        return
    for item in field if isinstance(field.value, list) else field.entries():
        if item.path not in skipped and item.value not in _NOTHING:
            yield item
            yield from _fields_within(item, skipped)


def _names_accelerator(field: Field) -> bool:
    return bool(ANY_ACCELERATOR.search(field.key) or ANY_ACCELERATOR.search(field.text))


def _suggests_accelerator(field: Field) -> bool:
    """Return whether a custom resource's field looks as if it asks for an accelerator.

    This is looser than `_names_accelerator`, since an operator may have its own keys, such as `gpuCount`.
    """
    is_field = field.key.isidentifier() and _GPU_FIELD.search(field.key)
    return bool(is_field or _GPU_PROFILE.match(field.text)) or _names_accelerator(field)


def why_object_unsupported(obj: KubernetesObject) -> str | None:
    """Return a reason if a Kubernetes object may use GPUs in a way that no rule reads, and otherwise None.

    Such an object is reported as `unchecked`, with that reason.
    """
    root, kind = Field(obj.manifest), obj.kind.removesuffix("Patch")
    if (obj.group, kind) == ("helm.sh", "Release"):
        if obj.ours and root["name"].text in ADDONS:
            return None
        return "a preview does not show the objects of a Helm release. Use helm.v4.Chart, which lists them"
    is_custom = "." in obj.group and not obj.group.endswith(".k8s.io")
    if kind in _HARMLESS or (obj.ours and obj.group in _OUR_GROUPS):
        return None
    if kind in _INDIRECT:
        return f"what a {kind} needs is set in other objects, which no rule reads"
    templates = templates_of(obj.api_version, obj.kind, obj.manifest)
    if templates and not is_custom:
        return None
    if is_custom and not templates and root["spec"].is_unknown:
        return f"the spec of this {obj.kind} is unknown until the update"
    # The rules read pod templates, so search only the fields outside them.
    fields = _fields_within(root, [("metadata",), ("status",), *(each.field.path for each in templates)])
    is_suspect = _suggests_accelerator if is_custom and not templates else _names_accelerator
    for field in filter(is_suspect, fields):
        return f"this {obj.kind} mentions an accelerator at {field}, which no rule reads"
    return None


def why_resource_unsupported(resource: Resource, catalog: Catalog) -> str | None:
    """Return a message if a cloud resource has GPUs that no rule counts, such as a lone VM, or else None.

    The caller passes only resources that are neither clusters nor pools.
    """
    cloud, kind = resource.type.partition(":")[0], resource.type.rpartition(":")[2]
    if cloud not in CLOUDS:
        return None
    for field in _fields_within(Field(resource.props), [("tags",)]):
        is_type = any(step in _TYPE_FIELDS for step in field.path[-2:]) and field.text
        has_gpu = is_type and catalog.get(field.text, cloud).gpu_model
        if has_gpu or _CLOUD_GPU_FIELD.fullmatch(field.key):
            return f"this {kind} has GPUs outside any pool ({field}), so no rule or cost counts them"
    return None
