"""The first step of a pool's, a namespace's and a storage's constructor: passing the rules."""

from collections.abc import Callable
from typing import TypeVar

from gpupools.runtime.arguments import Admitted, Args, argument, cluster_problem, entry_name
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.enforce import refuse
from gpupools.stack.environment import Environment
from gpupools.stack.settings import Settings

D = TypeVar("D")


def admit(
    resource_name: str, args: Args, section: str, add: Callable[[Environment, str, Args], D | None]
) -> Admitted[GpuCluster, D]:
    """Try an entry on a copy of its cluster's environment, and raise all of its errors or else keep it.

    `section` is where it would stand in a stack file, and `add` the method of `Environment` that reads it.
    """
    if isinstance(args, Admitted):
        return args
    cluster, name = argument(args, "cluster"), entry_name(resource_name, args)
    trial = cluster.environment.trial() if isinstance(cluster, GpuCluster) else Environment(Settings())
    declared = add(trial, name, args)
    if not isinstance(cluster, GpuCluster):
        trial.report(
            [cluster_problem(cluster, "Pass an AckCluster, AcsCluster or CceCluster.")], section, name
        )
        refuse(trial.invalid)
    from_cloud = []
    if section == "pools" and declared:
        from_cloud = cluster.ask_cloud(trial, {name: resource_name}, cluster.child(), with_cluster=False)
    checked = cluster.enforcer.admit(trial, from_cloud)
    assert declared is not None
    return Admitted(cluster, declared, checked)
