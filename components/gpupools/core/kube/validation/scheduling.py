"""Checks tolerations, node selectors, affinity and topology spread constraints."""

from gpupools.core.base.field_path import Field
from gpupools.core.kube.selectors import NODE_OPERATORS
from gpupools.core.kube.validation.checks import (
    Check,
    Fault,
    Faults,
    between,
    each,
    every,
    fields,
    forbidden,
    one_of,
    positive,
    required,
    since,
)
from gpupools.core.kube.validation.names import dns_label, expression, label_key, label_value, labels

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def _toleration(item: Field) -> Faults:
    operator, effect = item["operator"], item["effect"]
    yield from label_key(item["key"])
    yield from one_of("Equal", "Exists")(operator)
    yield from one_of("NoSchedule", "PreferNoSchedule", "NoExecute")(effect)
    if operator.text == "Exists":
        yield from forbidden(item["value"], "cannot go with the operator Exists")
    else:
        yield from label_value(item["value"])
        if item["key"].value in (None, "") and not operator.is_unknown:
            yield Fault(operator, "must be Exists where there is no key.")
    if item["tolerationSeconds"].is_set and effect.text != "NoExecute" and not effect.is_unknown:
        yield Fault(item["tolerationSeconds"], "applies only to NoExecute. Set that effect, or remove it.")


def _spread(constraint: Field) -> Faults:
    when = constraint["whenUnsatisfiable"]
    yield from every(required, one_of("DoNotSchedule", "ScheduleAnyway"))(when)
    if when.text == "ScheduleAnyway":
        yield from forbidden(constraint["minDomains"], "applies only to DoNotSchedule")
    policy = one_of("Honor", "Ignore")
    yield from fields(
        maxSkew=every(required, positive),
        minDomains=positive,
        topologyKey=required,
        nodeAffinityPolicy=policy,
        nodeTaintsPolicy=policy,
    )(constraint)


_node_expressions = each(expression(*NODE_OPERATORS))
_node_fields = each(fields(key=one_of("metadata.name"), operator=one_of("In", "NotIn")))
_pod_term = fields(topologyKey=every(required, label_key), namespaces=each(dns_label))


def _preferred_expression(item: Field) -> Faults:
    """Yield the faults of the `matchExpressions` of a preferred node affinity.

    Kubernetes does not require their `values` to be valid label values, so that is not reported.
    """
    return (fault for fault in _node_expressions(item) if fault.field.path[-2] != "values")


def _required_expression(item: Field) -> Faults:
    """Yield the faults of the `matchExpressions` of a required node affinity.

    Only Kubernetes 1.33 and later require their `values` to be valid label values, so such a fault is marked
    as certain for those versions alone.
    """
    for fault in _node_expressions(item):
        yield fault._replace(certain=fault.field.path[-2] != "values", refused_in=since(33))


CHECKS: dict[str, Check] = {
    "spec.nodeSelector": labels,
    "tolerations": each(_toleration),
    "topologySpreadConstraints": each(_spread),
    f"nodeAffinity.{_REQUIRED}": fields(nodeSelectorTerms=required),
    "nodeSelectorTerms.matchExpressions": _required_expression,
    "preference.matchExpressions": _preferred_expression,
    "matchFields": _node_fields,
    f"podAffinity.{_REQUIRED}": each(_pod_term),
    f"podAntiAffinity.{_REQUIRED}": each(_pod_term),
    "podAffinityTerm": _pod_term,
    _PREFERRED: each(fields(weight=every(required, between(1, 100)))),
}
