"""Turns a short Kubernetes version into the full form that the provider needs and stores."""

from contextlib import suppress
from typing import Any

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.base.messages import listing
from gpupools.core.clouds.ack.versions import newest_of


def full_version(
    short: str, cluster_name: pulumi.Input[str], profile: str, owner: pulumi.Resource
) -> pulumi.Output[str]:
    """Return the full ACK version, with its patch number, for a short version such as "1.35".

    If the cluster exists and runs that minor version, this is the version that it runs, so that a newly
    released patch causes no upgrade. Otherwise it is the newest patch that ACK offers.
    """
    options = pulumi.InvokeOptions(parent=owner)
    query: dict[str, Any] = {"cluster_type": "ManagedKubernetes", "profile": profile, "opts": options}

    def versions_in(found: Any) -> list[str]:
        return [metadata.version for metadata in found.metadatas or ()]

    def upgrade_from(running: str) -> str:
        # ACK lists only the versions of new clusters, unless it is asked for one by name.
        with suppress(Exception):  # It may refuse a bare minor, and the SDK raises nothing narrower.
            found = alicloud.cs.get_kubernetes_version(**query, kubernetes_version=short)
            if version := newest_of(short, versions_in(found)):
                return version
        raise pulumi.RunError(
            f"cluster.version: the cluster runs {running}, and ACK lists no patch of {short}. "
            "Write the full version that the cluster's upgrade page in the ACK console offers."
        )

    def choose(offered: list[str], running: list[str]) -> str:
        if (version := newest_of(short, offered)) or not offered:
            return version or short
        if running:
            return upgrade_from(running[0])
        raise pulumi.RunError(f"cluster.version: ACK does not offer {short}. It has {listing(offered)}.")

    def keep_or_choose(name: str, found: Any) -> pulumi.Input[str]:
        running = [
            cluster.current_version for cluster in found.clusters or () if cluster.cluster_name == name
        ]
        return newest_of(short, running) or alicloud.cs.get_kubernetes_version_output(**query).apply(
            lambda listed: choose(versions_in(listed), running)
        )

    existing = alicloud.cs.get_clusters_output(cluster_name=cluster_name, opts=options)
    return pulumi.Output.all(cluster_name, existing).apply(lambda both: keep_or_choose(*both))
