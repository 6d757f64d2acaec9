"""The kinds of workload."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.facts.pool import Pool
from gpupools.core.specs.deployment import DeploymentSpec
from gpupools.core.specs.job import JobSpec
from gpupools.core.specs.parsing import Problem
from gpupools.core.specs.pod import PodSpec
from gpupools.features.deployments.declaration import complete_deployment, deployment_problems
from gpupools.features.deployments.manifests import DeploymentManifests
from gpupools.features.jobs.declaration import job_problems
from gpupools.features.jobs.manifests import job_manifests
from gpupools.features.pods.manifests import Manifests


class WorkloadKind(NamedTuple):
    spec: type[PodSpec]
    problems: Callable[[Any], Iterable[Problem]]
    manifests: Callable[..., Manifests[Any]]
    # Fills in what the author left to be derived from the pools.
    complete: Callable[[Any, list[Pool], ClusterContext], tuple[Any, list[Problem]]] = lambda spec, *_: (
        spec,
        [],
    )


KINDS = {
    "job": WorkloadKind(JobSpec, job_problems, job_manifests),
    "deployment": WorkloadKind(DeploymentSpec, deployment_problems, DeploymentManifests, complete_deployment),
}
