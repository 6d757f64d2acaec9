"""Reads the pod templates of Kubernetes' own kinds of workload."""

from collections.abc import Iterator

from gpupools.core.base.field_path import Field
from gpupools.core.kube.pod_templates.template import PodTemplate, TemplateFacts, count_at, template_at
from gpupools.core.kube.rollout import deployment_rollout


def bare_pod(root: Field) -> Iterator[PodTemplate]:
    """Yield a standalone Pod's whole manifest as its one pod template."""
    yield PodTemplate(root, root.value, {})


def replicated(root: Field) -> Iterator[PodTemplate]:
    """Yield the one template of a kind that has `spec.template` and `spec.replicas`."""
    yield template_at(root["spec"]["template"], root["spec"]["replicas"])


def deployment(root: Field) -> Iterator[PodTemplate]:
    """Yield a Deployment's pod template, with `needs_spare` set if a rollout needs room for an extra pod."""
    spec = root["spec"]
    replicas = count_at(spec["replicas"]) or 0
    needs_spare = replicas > 0 and deployment_rollout(spec["strategy"].value, replicas).needs_spare
    yield template_at(spec["template"], spec["replicas"], needs_spare=needs_spare)


def job_facts(spec: Field) -> TemplateFacts:
    """Return what a Job's spec says about its pods.

    That is how many run at once (`replicas`), whether they are useful only if all of them run (`together`),
    that they run to an end (`finishes`), and whether losing one to preemption fails the Job
    (`ends_on_preemption`).
    """
    parallelism, completions = count_at(spec["parallelism"]), count_at(spec["completions"], 0)
    # Indexes that are retried one by one are independent runs, not one distributed job.
    is_gang = spec["completionMode"].value == "Indexed" and not spec["backoffLimitPerIndex"]
    together = is_gang and parallelism == completions != 1
    ignores_preemption = any(
        rule["action"].value == "Ignore" and condition["type"].value == "DisruptionTarget"
        for rule in spec["podFailurePolicy"]["rules"]
        for condition in rule["onPodConditions"]
    )
    return {
        "replicas": min(parallelism, completions) if parallelism and completions else parallelism,
        "together": together,
        "finishes": True,
        # Ignoring preemption does not save a gang: the preempted worker's peers then fail too, and their
        # failures count against backoffLimit.
        "ends_on_preemption": spec["backoffLimit"].value == 0 and (together or not ignores_preemption),
    }


def job(root: Field) -> Iterator[PodTemplate]:
    """Yield a Job's template."""
    spec = root["spec"]
    facts = job_facts(spec)
    facts["has_ttl"] = spec["ttlSecondsAfterFinished"].integer is not None
    yield template_at(spec["template"], spec["parallelism"], **facts)


def cron_job(root: Field) -> Iterator[PodTemplate]:
    """Yield the template of the Jobs that a CronJob starts."""
    spec = root["spec"]["jobTemplate"]["spec"]
    yield template_at(spec["template"], spec["parallelism"], **job_facts(spec))
