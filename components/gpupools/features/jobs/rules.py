"""Holds the rules about Jobs and other workloads that run to an end."""

from gpupools.core.base.messages import count, listing
from gpupools.core.base.properties import at, to_int
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, rule
from gpupools.core.scheduling.object_index import index_of
from gpupools.core.scheduling.packing.per_workload import placeable

_HOUR = 3600
_LONG_RUN = 24 * _HOUR
# Where a Job, a CronJob and Kubeflow's kinds keep `activeDeadlineSeconds`.
_DEADLINE_PARENTS = (("spec",), ("spec", "jobTemplate", "spec"), ("spec", "runPolicy"))


def _deadline(pod: Pod, facts: Facts) -> int | None:
    """Return the seconds after which a pod or its workload is stopped, or None if there is no such limit."""
    manifest = index_of(facts).manifest_of(pod)
    specs = [at(pod.template, "spec"), *(at(manifest, *path) for path in _DEADLINE_PARENTS)]
    return min(filter(None, (to_int(at(spec, "activeDeadlineSeconds")) for spec in specs)), default=None)


@rule(
    "long-job-on-auto-mode",
    severity="warning",
    scope="stack",
    why="A Job whose deadline is over a day may use nodes that Auto Mode replaces by itself",
    fix="Use a pool with `mode: auto-scaling`, or save checkpoints and waive this",
)
def long_job_on_auto_mode(facts: Facts) -> Reports:
    for pod, fits in placeable(facts):
        pools = [fit.pool.name for fit in fits if fit.pool.intelligent]
        # A deadline is the only sign of how long a Job runs.
        if pools and pod.finishes and (seconds := _deadline(pod, facts) or 0) > _LONG_RUN:
            ordinary = "with mode: auto-scaling" if pod.ours else "without autoMode"
            message = (
                f"may run for {count(seconds // _HOUR, 'hour')} on {listing(pools)}, whose nodes Auto Mode "
                f"replaces to upgrade them, which is likely to lose its unsaved work. Use a pool {ordinary}, "
                "or save checkpoints and waive this."
            )
            yield Found(pod, message, "activeDeadlineSeconds")
