"""Reads the pod templates of the training kinds: Kubeflow, Ray, JobSet and Volcano."""

from collections.abc import Iterator

from gpupools.core.base.field_path import Field
from gpupools.core.kube.pod_templates.built_in import job_facts
from gpupools.core.kube.pod_templates.template import PodTemplate, count_at, template_at, times


def kubeflow(key: str, root: Field) -> Iterator[PodTemplate]:
    """Yield a pod template for each role of a Kubeflow job, such as Master and Worker.

    `key` is the field of the job's spec that holds the roles, such as "pytorchReplicaSpecs".
    """
    elastic = root["spec"]["elasticPolicy"]
    for role in root["spec"][key].entries():
        is_elastic = bool(elastic) and role.key == "Worker"
        yield template_at(
            role["template"],
            role["replicas"],
            role=role.key,
            finishes=True,
            # An evaluator only reads checkpoints.
            together=not is_elastic and role.key != "Evaluator",
            least=(count_at(elastic["minReplicas"]) or 0) if is_elastic else 0,
            most=elastic["maxReplicas"].integer if is_elastic else None,
        )


def _ray(cluster: Field, *, is_job: bool) -> Iterator[PodTemplate]:
    """Yield the templates of a Ray cluster's head and worker groups.

    A RayJob is submitted only once its cluster has every worker, so its pods must run together.
    """
    head = cluster["headGroupSpec"]["template"]
    yield PodTemplate(head, head.value, {"role": "head", "finishes": is_job, "together": is_job})
    for group in cluster["workerGroupSpecs"]:
        hosts = count_at(group["numOfHosts"])
        asked = count_at(group["replicas"], 0)
        floor = count_at(group["minReplicas"], 0)
        ceiling = group["maxReplicas"].integer
        groups = None if asked is None or floor is None else max(asked, floor)
        if groups and ceiling is not None:
            groups = min(groups, max(ceiling, 0))
        scales = cluster["enableInTreeAutoscaling"].value is True
        yield template_at(
            group["template"],
            group["replicas"],
            role=group["groupName"].text or "worker",
            replicas=times(groups, hosts),
            least=hosts if hosts and hosts > 1 else 0,
            most=times(ceiling, hosts) if scales else None,
            finishes=is_job,
            together=is_job and not scales,
        )


def ray_cluster(root: Field) -> Iterator[PodTemplate]:
    """Yield the templates of a RayCluster."""
    return _ray(root["spec"], is_job=False)


def ray_service(root: Field) -> Iterator[PodTemplate]:
    """Yield the templates of a RayService's cluster."""
    return _ray(root["spec"]["rayClusterConfig"], is_job=False)


def ray_job(root: Field) -> Iterator[PodTemplate]:
    """Yield the templates of a RayJob's cluster, then that of the pod that submits the job."""
    yield from _ray(root["spec"]["rayClusterSpec"], is_job=True)
    submitter = root["spec"]["submitterPodTemplate"]
    yield PodTemplate(submitter, submitter.value, {"role": "submitter", "finishes": True})


def job_set(root: Field) -> Iterator[PodTemplate]:
    """Yield a template for each replicated Job of a JobSet."""
    jobs = list(root["spec"]["replicatedJobs"])
    in_stages = any(step["status"].value == "Complete" for job in jobs for step in job["dependsOn"])
    for job in jobs:
        spec = job["template"]["spec"]
        each, completions = job_facts(spec)["replicas"], count_at(spec["completions"], 0) or 0
        # In a JobSet, a Job's completionMode defaults to Indexed.
        is_gang = spec["completionMode"].value != "NonIndexed" and completions <= (each or 0)
        yield template_at(
            spec["template"],
            spec["parallelism"] if spec["parallelism"] else job["replicas"],
            role=job["name"].text,
            replicas=times(count_at(job["replicas"]), each),
            together=is_gang and not in_stages,
            least=(each or 0) if is_gang else 0,
            finishes=True,
        )


def volcano_job(root: Field) -> Iterator[PodTemplate]:
    """Yield a template for each task of a Volcano Job."""
    tasks = list(root["spec"]["tasks"])
    counts = [count_at(task["replicas"], 0) for task in tasks]
    # A task's minAvailable defaults to its replicas, and the Job's to the sum of its tasks' minAvailable.
    floors = [count_at(task["minAvailable"], count or 0) for task, count in zip(tasks, counts, strict=True)]
    total = sum(filter(None, counts))
    needed = count_at(root["spec"]["minAvailable"], sum(filter(None, floors))) or 0
    for task, count in zip(tasks, counts, strict=True):
        yield template_at(
            task["template"],
            task["replicas"],
            kind="VolcanoJob",
            role=task["name"].text,
            replicas=count,
            together=needed >= total,
            least=max(needed - (total - (count or 0)), 0),
            finishes=True,
        )
