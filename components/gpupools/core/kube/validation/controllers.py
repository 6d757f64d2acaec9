"""Checks Deployments and the other controllers of pods, disruption budgets and pod autoscalers."""

from collections.abc import Iterable

from gpupools.core.base.field_path import Field
from gpupools.core.base.properties import UNKNOWN
from gpupools.core.kube.selectors import LABEL_OPERATORS, label_selector, labels_of
from gpupools.core.kube.validation.checks import (
    INT32,
    Fault,
    Faults,
    count_or_percent,
    each,
    every,
    fields,
    forbidden,
    not_negative,
    one_of,
    positive,
    required,
    since,
)
from gpupools.core.kube.validation.names import dns_label
from gpupools.core.kube.validation.pods import pod

_counts = fields(replicas=not_negative, minReadySeconds=not_negative, revisionHistoryLimit=not_negative)
_DEFAULT_PROGRESS_SECONDS = 600


def _misses_its_template(selector: Field, template: Field) -> bool:
    """Return whether a controller's selector certainly fails to match the labels of its pod template.

    Malformed requirements are ignored here, because another check reports them.
    """
    labels = labels_of(template.value)
    return any(
        requirement.matches(labels) is False
        for requirement in label_selector(selector.value).requirements
        if requirement.key and requirement.operator in LABEL_OPERATORS and UNKNOWN not in requirement.values
    )


def replicated(spec: Field, more_volumes: Iterable[Field] = ()) -> Faults:
    """Yield the faults in the fields that Deployments, ReplicaSets, StatefulSets and DaemonSets share.

    Those are the counts, the selector and the pod template. `more_volumes` are the name fields of the volumes
    that the controller adds to each pod.
    """
    selector, template = spec["selector"], spec["template"]
    yield from _counts(spec)
    yield from pod(template["spec"], more_volumes)
    if not (selector["matchLabels"].entries() or list(selector["matchExpressions"])):
        yield Fault(selector, "needs matchLabels, with the labels of the template.")
    elif _misses_its_template(selector, template):
        yield Fault(template["metadata"]["labels"], "do not match spec.selector. Make them agree.")
    if template["spec"]["restartPolicy"].text in ("OnFailure", "Never"):
        yield Fault(template["spec"]["restartPolicy"], "must be Always here. For work that ends, use a Job.")
    yield from forbidden(template["spec"]["activeDeadlineSeconds"], "applies only to pods that end")


def _rolling(update: Field, surge_by_default: object) -> Faults:
    surge, unavailable = update["maxSurge"], update["maxUnavailable"]
    yield from count_or_percent(unavailable)
    yield from count_or_percent(surge, INT32)
    if unavailable.value in (0, "0%") and (surge.value if surge else surge_by_default) in (0, "0%"):
        yield Fault(unavailable, "cannot be 0 while maxSurge is 0. Raise one of them.")


def deployment(spec: Field) -> Faults:
    """Yield the faults of a Deployment's spec."""
    strategy, deadline = spec["strategy"], spec["progressDeadlineSeconds"]
    yield from replicated(spec)
    yield from one_of("RollingUpdate", "Recreate")(strategy["type"])
    if strategy["type"].text == "Recreate":
        yield from forbidden(strategy["rollingUpdate"], "cannot go with Recreate")
    yield from _rolling(strategy["rollingUpdate"], "25%")
    yield from positive(deadline)
    seconds = deadline.integer if deadline else _DEFAULT_PROGRESS_SECONDS
    if seconds is not None and 0 < seconds <= (spec["minReadySeconds"].integer or 0):
        yield Fault(spec["minReadySeconds"], "must be below progressDeadlineSeconds.")


def stateful_set(spec: Field) -> Faults:
    """Yield the faults of a StatefulSet's spec. Its claim templates count as volumes of the pod."""
    strategy = spec["updateStrategy"]
    yield from replicated(spec, (claim["metadata"]["name"] for claim in spec["volumeClaimTemplates"]))
    yield from dns_label(spec["serviceName"])
    yield from one_of("OrderedReady", "Parallel")(spec["podManagementPolicy"])
    yield from one_of("RollingUpdate", "OnDelete", "Recreate")(strategy["type"])
    yield from not_negative(strategy["rollingUpdate"]["partition"])
    if strategy["type"].text == "OnDelete":
        yield from forbidden(strategy["rollingUpdate"], "cannot go with OnDelete")


def daemon_set(spec: Field) -> Faults:
    """Yield the faults of a DaemonSet's spec."""
    strategy = spec["updateStrategy"]
    yield from replicated(spec)
    yield from one_of("RollingUpdate", "OnDelete")(strategy["type"])
    if strategy["type"].value in (None, "RollingUpdate"):
        yield from _rolling(strategy["rollingUpdate"], 0)


def disruption_budget(spec: Field) -> Faults:
    """Yield the faults of a PodDisruptionBudget's spec."""
    yield from fields(
        minAvailable=count_or_percent,
        maxUnavailable=count_or_percent,
        unhealthyPodEvictionPolicy=one_of("IfHealthyBudget", "AlwaysAllow"),
    )(spec)
    if spec["minAvailable"].is_set and spec["maxUnavailable"].is_set:
        yield Fault(spec, "has both minAvailable and maxUnavailable. Remove one.")


def _metric(metric: Field) -> Faults:
    kinds = ("Resource", "ContainerResource", "Pods", "Object", "External")
    yield from one_of(*kinds)(metric["type"])
    if (kind := metric["type"].text) in kinds:
        source = metric[kind[0].lower() + kind[1:]]
        yield from required(source)
        yield from one_of("Utilization", "Value", "AverageValue")(source["target"]["type"])
        yield from positive(source["target"]["averageUtilization"])


def autoscaler(spec: Field) -> Faults:
    """Yield the faults of a HorizontalPodAutoscaler's spec."""
    least, most = spec["minReplicas"], spec["maxReplicas"]
    yield from fields(
        scaleTargetRef=fields(kind=required, name=required),
        minReplicas=not_negative,
        maxReplicas=every(required, positive),
        metrics=each(_metric),
    )(spec)
    if most.integer and (least.integer or 1) > most.integer:
        yield Fault(most, "must be at least minReplicas.")
    version = spec["scaleTargetRef"]["apiVersion"]
    lacks_group = not version.is_unknown and "/" not in version.text
    if lacks_group and spec["scaleTargetRef"]["kind"].text in ("Deployment", "StatefulSet"):
        yield Fault(version, "must be apps/v1.", certain=False, refused_in=since(34))
    types = (metric["type"].value for metric in spec["metrics"])
    if least.integer == 0 and not any(kind in ("Object", "External", UNKNOWN) for kind in types):
        yield Fault(least, "can be 0 only with an Object or External metric. Use 1, or KEDA.")
    elif least.integer == 0:
        yield Fault(least, "can be 0 only behind a feature gate. Use 1, or KEDA.", certain=False)
