"""Raw resources of every kind of workload that is read, and the facts that they give."""

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.base.resource import Resource
from gpupools.core.stackfile.config import stack_config
from gpupools.stack.from_resources.graph import Graph
from support import A10

GPU = "nvidia.com/gpu"


def template(limits=None, labels=None, annotations=None, **spec):
    container = {
        "name": "c",
        "image": "registry.example.com/a:1",
        "resources": {"limits": limits or {GPU: 1}},
    }
    metadata = {"labels": {"app": "w", **(labels or {})}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [container], **spec}}


T, CPU = template(), template({"cpu": 1})


OURS = "gpupools:index:AckCluster$"


POOL = {"instanceTypes": A10, "vswitchIds": [UNKNOWN] * 2, "scalingConfig": {"minSize": 0, "maxSize": 4}}


def resource(kind, props, name="w", under="", parent=None):
    kind = kind if kind.count(":") == 2 else f"kubernetes:{kind}"
    return Resource(f"urn:pulumi:s::p::{under}{kind}::{name}", kind, props, parent)


def facts(*resources):
    return Graph(stack_config({}, []), resources).facts()


def judged(*resources):
    graph = Graph(stack_config({}, []), [resource("alicloud:cs/nodePool:NodePool", POOL, "p"), *resources])
    return [found for found in graph.settings.judge(graph.facts()) if found.target != "p"]


def bare(pod):
    return resource("core/v1:Pod", pod)


def roles(key, **counts):
    return {key: {role: {"replicas": count, "template": T} for role, count in counts.items()}}


def ray(**group):
    groups = [{"groupName": "g", "template": T, **group}]
    return {"headGroupSpec": {"template": CPU}, "workerGroupSpecs": groups}


def job_set(*more, **spec):
    return {
        "replicatedJobs": [{"name": "a", "replicas": 2, "template": {"spec": {**spec, "template": T}}}, *more]
    }


def tasks(**first):
    return [{"name": "a", "replicas": 3, "template": T, **first}, {"name": "b", "replicas": 1, "template": T}]


def scaled(**bounds):
    return {"template": template(annotations={f"autoscaling.knative.dev/{k}": v for k, v in bounds.items()})}


INDEXED = {"template": T, "parallelism": 3, "completions": 3, "completionMode": "Indexed"}


MODEL = {"model": {"resources": {"limits": {GPU: 1}}}}


LWS, RBG = "leaderworkerset.x-k8s.io/v1:LeaderWorkerSet", "workloads.x-k8s.io/v1alpha1:RoleBasedGroup"


KSERVE, JOB_SET = "serving.kserve.io/v1beta1:InferenceService", "jobset.x-k8s.io/v1alpha2:JobSet"


PYTORCH, VOLCANO = "kubeflow.org/v1:PyTorchJob", "batch.volcano.sh/v1alpha1:Job"


# The type, its spec, and each template: its role, count and traits.
KINDS = [
    ("core/v1:Pod", T["spec"], ["1"]),
    ("core/v1:ReplicationController", {"template": T, "replicas": 2}, ["2"]),
    ("apps/v1:Deployment", {"template": T}, ["1"]),
    ("apps/v1:Deployment", {"template": T, "replicas": UNKNOWN}, ["None"]),
    ("apps/v1:Deployment", {"template": T, "replicas": 0}, ["0"]),
    ("apps/v1:Deployment", {"template": CPU}, []),
    ("apps/v1:Deployment", {"template": template({GPU: 0})}, []),
    ("apps/v1:StatefulSet", {"template": T, "replicas": 3}, ["3"]),
    ("apps/v1:ReplicaSet", {"template": T, "replicas": 3}, ["3"]),
    ("apps/v1:DaemonSet", {"template": T}, ["1"]),
    ("batch/v1:Job", {"template": T, "parallelism": 5, "completions": 2}, ["2 finishes"]),
    ("batch/v1:Job", INDEXED, ["3 together finishes"]),
    ("batch/v1:Job", {**INDEXED, "backoffLimitPerIndex": 0}, ["3 finishes"]),
    ("batch/v1:CronJob", {"jobTemplate": {"spec": INDEXED}}, ["3 together finishes"]),
    (
        PYTORCH,
        roles("pytorchReplicaSpecs", Master=None, Worker=3),
        ["Master 1 together finishes", "Worker 3 together finishes"],
    ),
    (
        PYTORCH,
        {**roles("pytorchReplicaSpecs", Worker=3), "elasticPolicy": {"minReplicas": 2, "maxReplicas": 6}},
        ["Worker 3 finishes least=2 most=6"],
    ),
    (
        "kubeflow.org/v1:TFJob",
        roles("tfReplicaSpecs", Worker=2, Evaluator=1),
        ["Worker 2 together finishes", "Evaluator 1 finishes"],
    ),
    ("kubeflow.org/v2beta1:MPIJob", roles("mpiReplicaSpecs", Worker=2), ["Worker 2 together finishes"]),
    ("ray.io/v1:RayCluster", ray(replicas=3, numOfHosts=2, maxReplicas=9), ["g 6 least=2"]),
    ("ray.io/v1:RayCluster", ray(replicas=3, maxReplicas=2), ["g 2"]),
    ("ray.io/v1:RayCluster", {**ray(), "headGroupSpec": {"template": T}}, ["head 1", "g 0"]),
    (
        "ray.io/v1:RayService",
        {"rayClusterConfig": {**ray(minReplicas=1, maxReplicas=5), "enableInTreeAutoscaling": True}},
        ["g 1 most=5"],
    ),
    (
        "ray.io/v1:RayJob",
        {"rayClusterSpec": ray(replicas=2), "submitterPodTemplate": T},
        ["g 2 together finishes", "submitter 1 finishes"],
    ),
    (JOB_SET, job_set(parallelism=3), ["a 6 together finishes least=3"]),
    (JOB_SET, job_set(parallelism=3, completions=9), ["a 6 finishes"]),
    (JOB_SET, job_set(parallelism=3, completionMode="NonIndexed"), ["a 6 finishes"]),
    (JOB_SET, job_set({"dependsOn": [{"name": "a", "status": "Complete"}]}), ["a 2 finishes least=1"]),
    (VOLCANO, {"tasks": tasks()}, ["a 3 together finishes least=3", "b 1 together finishes least=1"]),
    (VOLCANO, {"tasks": tasks(), "minAvailable": 3}, ["a 3 finishes least=2", "b 1 finishes"]),
    (VOLCANO, {"tasks": tasks(replicas=None)[:1]}, ["a 0 together finishes"]),
    (VOLCANO, {"tasks": tasks(minAvailable=1)}, ["a 3 finishes least=1", "b 1 finishes"]),
    (LWS, {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "workerTemplate": T}}, ["worker 6 least=3"]),
    (
        LWS,
        {"leaderWorkerTemplate": {"size": 3, "leaderTemplate": T, "workerTemplate": T}},
        ["leader 1 together least=1", "worker 2 together least=2"],
    ),
    (
        LWS,
        {"leaderWorkerTemplate": {"leaderTemplate": T, "workerTemplate": T}},
        ["leader 1 together least=1", "worker 0 together"],
    ),
    (
        RBG,
        {"roles": [{"name": "a", "replicas": 2, "template": T, "leaderWorkerSet": {"size": 2}}]},
        ["a 4 least=2"],
    ),
    (
        RBG,
        {
            "podGroupPolicy": {},
            "roleTemplates": [{"name": "other", "template": CPU}, {"name": "t", "template": T}],
            "roles": [{"name": "a", "templateRef": {"name": "t"}}],
        },
        ["a 1 together least=1"],
    ),
    (
        RBG.replace("alpha1", "alpha2"),
        {
            "roles": [
                {"name": "a", "standalonePattern": {"template": T}},
                {"name": "b", "replicas": 2, "leaderWorkerPattern": {"size": 2, "template": T}},
                {
                    "name": "c",
                    "customComponentsPattern": {"components": [{"name": "d", "size": 3, "template": T}]},
                },
            ]
        },
        ["a 1 least=1", "b 4 least=2", "c/d 3 least=3"],
    ),
    (
        KSERVE,
        {"predictor": {**MODEL, "minReplicas": 2, "maxReplicas": 4}, "transformer": T["spec"]},
        ["predictor 2 most=4", "transformer 1"],
    ),
    (
        KSERVE,
        {"predictor": {**MODEL, "workerSpec": {**T["spec"], "pipelineParallelSize": 3}}},
        ["predictor 1 together", "worker 2 together"],
    ),
    ("serving.knative.dev/v1:Service", scaled(**{"min-scale": "2", "maxScale": "5"}), ["2 most=5"]),
    ("serving.knative.dev/v1:Service", scaled(), ["0"]),
    ("argoproj.io/v1alpha1:Rollout", {"template": T, "replicas": 2}, ["2"]),
]
