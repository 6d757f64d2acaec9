"""Holds `READERS`, which maps each Kubernetes kind of workload to the function that finds its pod templates.

The review of a plan, the policy pack and the pytest helper all use this one table.
"""

from collections.abc import Callable, Iterator
from functools import partial

from gpupools.core.base.field_path import Field
from gpupools.core.base.properties import Properties
from gpupools.core.kube.pod_templates import built_in, serving, training
from gpupools.core.kube.pod_templates.template import PodTemplate

# By API group and kind. A reader takes the manifest's root.
READERS: dict[tuple[str, str], Callable[[Field], Iterator[PodTemplate]]] = {
    ("", "Pod"): built_in.bare_pod,
    ("", "ReplicationController"): built_in.replicated,
    ("apps", "Deployment"): built_in.deployment,
    ("apps", "StatefulSet"): built_in.replicated,
    ("apps", "ReplicaSet"): built_in.replicated,
    ("apps", "DaemonSet"): built_in.replicated,
    ("batch", "Job"): built_in.job,
    ("batch", "CronJob"): built_in.cron_job,
    ("kubeflow.org", "PyTorchJob"): partial(training.kubeflow, "pytorchReplicaSpecs"),
    ("kubeflow.org", "TFJob"): partial(training.kubeflow, "tfReplicaSpecs"),
    ("kubeflow.org", "MPIJob"): partial(training.kubeflow, "mpiReplicaSpecs"),
    ("ray.io", "RayCluster"): training.ray_cluster,
    ("ray.io", "RayJob"): training.ray_job,
    ("ray.io", "RayService"): training.ray_service,
    ("jobset.x-k8s.io", "JobSet"): training.job_set,
    ("batch.volcano.sh", "Job"): training.volcano_job,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): serving.leader_worker_set,
    ("workloads.x-k8s.io", "RoleBasedGroup"): serving.role_based_group,
    ("serving.kserve.io", "InferenceService"): serving.inference_service,
    ("serving.knative.dev", "Service"): serving.knative_service,
    ("argoproj.io", "Rollout"): built_in.replicated,
}


def templates_of(api_version: str, kind: str, manifest: Properties) -> list[PodTemplate]:
    """Return the pod templates of a manifest, or an empty list if its kind is not in `READERS`."""
    reader = READERS.get((api_version.rpartition("/")[0], kind))
    return list(reader(Field(manifest))) if reader else []
