"""Lists what a stack's clusters, load balancers and reservations bill, whatever its pools do."""

from collections.abc import Iterator

from gpupools.core.base.properties import at
from gpupools.core.clouds.charges import Charge
from gpupools.core.clouds.registry import platform_of
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.object_index import index_of


def _charges_of(cluster: Cluster, facts: Facts) -> Iterator[Charge]:
    platform = platform_of(cluster)
    if not (cluster.attached or cluster.foreign):
        yield from (
            platform.cluster_charges(cluster, facts.catalog) if platform else [Charge("control plane", None)]
        )
    for service in index_of(facts).objects("", "Service"):
        if service.cluster == cluster.key and at(service.manifest, "spec", "type") == "LoadBalancer":
            what = f"{service.name}'s load balancer"
            yield (
                platform.balancers.charge(what, service.manifest, cluster) if platform else Charge(what, None)
            )


def fixed_charges(facts: Facts) -> tuple[Charge, ...]:
    """Return the charges that do not depend on how many nodes run.

    Those of each cluster and its load balancers come first. Then comes one, with no price, for each pool that
    has an ECS capacity reservation.
    """
    of_clusters = [charge for cluster in facts.clusters.values() for charge in _charges_of(cluster, facts)]
    reservations = [
        Charge(f"unused part of {pool.name}'s reservation", None)
        for pool in facts.own_pools
        if pool.reservation_id
    ]
    return (*of_clusters, *reservations)
