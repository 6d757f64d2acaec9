"""The kinds of Kubeflow, Ray, JobSet and Volcano."""

from collections.abc import Iterator

from gpupools.core.base.field_path import Place
from gpupools.core.kube.pod_templates.built_in import job_facts
from gpupools.core.kube.pod_templates.template import Part, count_at, part, times


def kubeflow(key: str, root: Place) -> Iterator[Part]:
    elastic = root["spec"]["elasticPolicy"]
    for role in root["spec"][key].entries():
        is_elastic = bool(elastic) and role.key == "Worker"
        yield part(
            role["template"],
            role["replicas"],
            role=role.key,
            finishes=True,
            # An evaluator only reads checkpoints.
            together=not is_elastic and role.key != "Evaluator",
            least=count_at(elastic["minReplicas"]) or 0 if is_elastic else 0,
            most=elastic["maxReplicas"].integer if is_elastic else None,
        )


def _ray(cluster: Place, *, is_job: bool) -> Iterator[Part]:
    """A RayJob is submitted only once its cluster has every worker."""
    shared = {"finishes": is_job, "together": is_job}
    head = cluster["headGroupSpec"]["template"]
    yield Part(head, head.value, {"role": "head", **shared})
    for group in cluster["workerGroupSpecs"]:
        hosts, asked, floor = (
            count_at(group["numOfHosts"]),
            count_at(group["replicas"], 0),
            count_at(group["minReplicas"], 0),
        )
        ceiling = group["maxReplicas"].integer
        groups = None if asked is None or floor is None else max(asked, floor)
        if groups and ceiling is not None:
            groups = min(groups, max(ceiling, 0))
        scales = cluster["enableInTreeAutoscaling"].value is True
        yield part(
            group["template"],
            group["replicas"],
            role=group["groupName"].text or "worker",
            replicas=times(groups, hosts),
            least=hosts if hosts and hosts > 1 else 0,
            most=times(ceiling, hosts) if scales else None,
            finishes=is_job,
            together=is_job and not scales,
        )


def ray_cluster(root: Place) -> Iterator[Part]:
    return _ray(root["spec"], is_job=False)


def ray_service(root: Place) -> Iterator[Part]:
    return _ray(root["spec"]["rayClusterConfig"], is_job=False)


def ray_job(root: Place) -> Iterator[Part]:
    yield from _ray(root["spec"]["rayClusterSpec"], is_job=True)
    submitter = root["spec"]["submitterPodTemplate"]
    yield Part(submitter, submitter.value, {"role": "submitter", "finishes": True})


def job_set(root: Place) -> Iterator[Part]:
    jobs = list(root["spec"]["replicatedJobs"])
    in_stages = any(step["status"].value == "Complete" for job in jobs for step in job["dependsOn"])
    for job in jobs:
        spec = job["template"]["spec"]
        each, completions = job_facts(spec)["replicas"], count_at(spec["completions"], 0) or 0
        # Its Jobs are indexed unless they say otherwise.
        is_gang = spec["completionMode"].value != "NonIndexed" and completions <= (each or 0)
        yield part(
            spec["template"],
            spec["parallelism"] if spec["parallelism"] else job["replicas"],
            role=job["name"].text,
            replicas=times(count_at(job["replicas"]), each),
            together=is_gang and not in_stages,
            least=each or 0 if is_gang else 0,
            finishes=True,
        )


def volcano_job(root: Place) -> Iterator[Part]:
    tasks = list(root["spec"]["tasks"])
    counts = [count_at(task["replicas"], 0) for task in tasks]
    # Left out, the Job's minimum is the sum of its tasks', and a task's is all of its replicas.
    floors = [count_at(task["minAvailable"], count or 0) for task, count in zip(tasks, counts, strict=True)]
    total = sum(filter(None, counts))
    needed = count_at(root["spec"]["minAvailable"], sum(filter(None, floors))) or 0
    for task, count in zip(tasks, counts, strict=True):
        yield part(
            task["template"],
            task["replicas"],
            kind="VolcanoJob",
            role=task["name"].text,
            replicas=count,
            together=needed >= total,
            least=max(needed - (total - (count or 0)), 0),
            finishes=True,
        )
