"""Reads the Kubernetes objects in one resource of the Kubernetes provider."""

from gpupools.core.base.properties import at
from gpupools.core.base.resource import Resource
from gpupools.core.kube.objects import KubernetesObject
from gpupools.stack.notes import TOKEN


def has_our_parent(resource: Resource) -> bool:
    """Return whether a resource's parent is one of this library's components.

    It goes by the URN, since a resource policy is not told the parent.
    """
    types = resource.urn.split("::")[2:3]
    return any(chain.rpartition("$")[0].rpartition("$")[2].startswith(TOKEN) for chain in types)


def objects_in(resource: Resource, name: str, cluster: str | None) -> list[KubernetesObject]:
    """Return the object that a resource is, or the items of a list kind such as PodList."""
    version, _, kind = resource.type.removeprefix("kubernetes:").removeprefix("core/").rpartition(":")
    items = resource.props.get("items")
    if not (kind.endswith("List") and isinstance(items, list) and all(isinstance(i, dict) for i in items)):
        return [KubernetesObject(name, cluster, version, kind, resource.props, has_our_parent(resource))]
    return [
        KubernetesObject(
            f"{name}[{index}]",
            cluster,
            str(at(item, "apiVersion", default=version)),
            str(at(item, "kind", default=kind.removesuffix("List"))),
            item,
        )
        for index, item in enumerate(items)
    ]
