"""Checks the keys that only a Job has."""

from collections.abc import Iterator

from gpupools.core.specs.parsing import Problem, problem
from gpupools.core.specs.workloads.job import JobSpec

# A pod's host name is the CronJob's name, the run's time and the pod's index, in 63 characters.
_LONGEST_INDEXED_CRON_JOB = 63 - len("-12345678-99999")


def job_problems(name: str, spec: JobSpec) -> Iterator[Problem]:
    """Yield a problem for each conflict among a Job's keys, such as `parallelism` beside `nodes`.

    Also yield one if a scheduled Job's name is too long to form its pods' host names.
    """
    written = spec.given()
    for key in (key for key in ("parallelism", "completions") if key in written and "nodes" in written):
        yield problem(key, "cannot go with nodes. Remove one.")
    if spec.completions and spec.parallelism > spec.completions:
        yield problem("parallelism", f"is more than completions, {spec.completions}. Lower it.")
    if spec.time_zone and "schedule" not in written:
        yield problem("schedule", "is required with timeZone. Add it.")
    if spec.schedule and spec.wait:
        yield problem("wait", "cannot go with schedule, which never ends. Remove one.")
    if spec.schedule and spec.run_id:
        by_hand = "kubectl create job --from=cronjob/NAME starts a run by hand"
        yield problem("runId", f"cannot go with schedule, which starts every run. Remove it: {by_hand}.")
    if spec.schedule and (spec.nodes > 1 or spec.completions) and len(name) > _LONGEST_INDEXED_CRON_JOB:
        fix = f"Shorten it to {_LONGEST_INDEXED_CRON_JOB} characters."
        yield problem("", f"with a run's time and an index, its name is too long for a host's. {fix}")
