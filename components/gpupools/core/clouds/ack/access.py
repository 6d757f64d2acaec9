"""Checks a cluster's `grants` and `registries` keys, and turns them into properties for ACK and ACS."""

from collections.abc import Iterable, Iterator
from typing import Any

from gpupools.core.base.properties import Properties, compact
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.specs.access import GrantSpec
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem

REGISTRY_ADDON = "managed-aliyun-acr-credential-helper"


def access_problems(spec: ClusterSpec) -> Iterator[Problem]:
    """Yield a problem for each grant or registry that is incomplete or given twice."""
    first_with: dict[str, str] = {}
    for name, grant in spec.grants.items():
        if (grant.user is None) == (grant.role is None):
            yield Problem(("grants", name), "give either user or role, and not both.")
        elif isinstance(grant.principal, str) and first_with.setdefault(grant.principal, name) != name:
            message = f"has the id of {first_with[grant.principal]}, whose rights it may replace. Keep one."
            yield Problem(("grants", name), message)
        if (grant.access is None) == (grant.cluster_role is None):
            yield Problem(
                ("grants", name), "give either access (admin, ops, dev or restricted) or clusterRole."
            )
    ids = [registry.instance_id for registry in spec.registries]
    for index, instance in enumerate(ids):
        if isinstance(instance, str) and instance in ids[:index]:
            yield Problem(("registries", index), f"lists {instance} twice. Remove one.")


def permissions(grant: GrantSpec, cluster_id: Any) -> list[Properties]:
    """Return the provider's permission entries for a grant: one per namespace, or one for the cluster."""
    common = {
        "cluster": cluster_id,
        "roleName": grant.access or grant.cluster_role,
        "isCustom": grant.cluster_role is not None,
        "isRamRole": grant.role is not None,
    }
    by_namespace = [
        {**common, "roleType": "namespace", "namespace": name} for name in sorted(grant.namespaces)
    ]
    return by_namespace or [{**common, "roleType": "cluster"}]


def registry_config(context: ClusterContext, namespaces: Iterable[str]) -> Properties:
    """Return the config of the credential helper add-on, which lets pods in `namespaces` pull from ACR."""
    instances = [
        {
            "instanceId": registry.instance_id,
            "regionId": registry.region or context.region,
            "domains": ",".join(registry.domains) or None,
        }
        for registry in context.spec.registries
    ]
    return {
        "AcrInstanceInfo": [compact(instance) for instance in instances],
        "watchNamespace": ",".join(sorted(namespaces)),
        # Any pod can use any service account of its namespace, so listing accounts would guard nothing.
        "serviceAccount": "*",
    }
