"""Finds the edits of a storage entry that would stall `up` on a claim that pods mount.

A new bucket, path, server, tier or access mode needs a new PersistentVolume, and so a new claim of the same
name. Pulumi deletes the old claim first, and Kubernetes keeps it for as long as any pod mounts it. Meanwhile
no new pod can mount it, and an OSS role has already lost its rights to the old folder.
"""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, items_at, known
from gpupools.core.kube.pod_templates.kinds import templates_of
from gpupools.core.rules.changes import REFUSED_CHANGE
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found
from gpupools.features.storage.declaration import DeclaredStorage
from gpupools.stack.environment import Environment
from gpupools.stack.previous_state import StoredCluster, StoredComponent


def _replaced_in(storage: DeclaredStorage, before: StoredComponent) -> Iterator[str]:
    """Yield each namespace in which the storage's claim would be replaced."""
    nas = storage.spec.nas
    tiers = [each.inputs.get("storageType") for each in before.of_type("alicloud:nas/fileSystem:FileSystem")]
    has_new_tier = nas is not None and any(tier != nas.tier for tier in tiers)
    for claim in before.of_type("kubernetes:core/v1:PersistentVolumeClaim"):
        namespace, volume = at(claim.inputs, "metadata", "namespace"), at(claim.inputs, "spec", "volumeName")
        if has_new_tier or (known(volume) and volume != storage.volume_name(namespace)):
            yield namespace


def _claims_of(workload: StoredComponent) -> Iterator[tuple[str, str]]:
    """Yield the namespace and name of each claim that a stored workload's pods mount."""
    for manifest in (child.inputs for child in workload.children):
        for each in templates_of(manifest.get("apiVersion", ""), manifest.get("kind", ""), manifest):
            if at(manifest, "spec", "replicas") == 0:
                continue
            for volume in items_at(each.template, "spec", "volumes"):
                yield at(manifest, "metadata", "namespace"), at(volume, "persistentVolumeClaim", "claimName")


def stalling_edits(environment: Environment, stored: StoredCluster) -> Iterator[Finding]:
    """Yield an error for each storage whose claim would be replaced while a deployed workload mounts it."""
    for name, before in stored.storage.items():
        if (storage := environment.storage.get(name)) is None:
            continue
        claims = {(namespace, name) for namespace in _replaced_in(storage, before)}
        if users := [each.note["workload"] for each in stored.workloads if claims & set(_claims_of(each))]:
            message = (
                f"this edit replaces the claim {name}, which Kubernetes keeps while a pod of "
                f"{listing(users)} exists, so `up` would stall. Declare the new source under a new name, and "
                "point the workloads at that. If no such pod exists any more, waive this."
            )
            yield REFUSED_CHANGE.finding(Found(("storage", name), message))
