"""Builds the PriorityClasses that stand for a workload's `priority`."""

from gpupools.core.base.properties import Properties, compact

# A cluster autoscaler buys no node for a pod below -10.
VALUES = {"low": -5, "normal": 0, "high": 1000}


def class_name(priority: str, *, queued: bool = False) -> str | None:
    """Return the name of the PriorityClass for a `priority` of "low", "normal" or "high".

    Jobs in a Kueue queue (`queued`) have classes of their own. Return None for "normal" outside a queue,
    which needs no class.
    """
    if queued:
        return f"gpupools-queued-{priority}"
    return f"gpupools-{priority}" if VALUES[priority] else None


def priority_class(priority: str, *, queued: bool = False) -> Properties:
    """Return the manifest of the PriorityClass for a `priority` of "low", "normal" or "high"."""
    # Only the queue displaces a queued Job: the scheduler would take GPUs that another team is guaranteed.
    fields = {"value": VALUES[priority], "preemptionPolicy": "Never" if queued else None}
    return {"metadata": {"name": class_name(priority, queued=queued)}, **compact(fields)}
