"""Checks the specs of Jobs and CronJobs."""

import re
from functools import cache
from zoneinfo import available_timezones

from gpupools.core.base.field_path import Field
from gpupools.core.kube.cron import cron
from gpupools.core.kube.validation.checks import (
    Fault,
    Faults,
    between,
    each,
    every,
    exactly_one,
    fields,
    forbidden,
    not_negative,
    one_of,
    required,
)
from gpupools.core.kube.validation.names import keys_in, label_key
from gpupools.core.kube.validation.pods import pod

_seconds = between(0, 2**63 - 1)
_own_fields = fields(
    parallelism=not_negative,
    completions=not_negative,
    backoffLimit=not_negative,
    backoffLimitPerIndex=not_negative,
    maxFailedIndexes=not_negative,
    ttlSecondsAfterFinished=not_negative,
    activeDeadlineSeconds=_seconds,
    completionMode=one_of("NonIndexed", "Indexed"),
    podReplacementPolicy=one_of("Failed", "TerminatingOrFailed"),
)
_time_zones = cache(available_timezones)
_MOST_INDEXED_PODS = 100_000


def _failure_rule(rule: Field, spec: Field) -> Faults:
    codes, pod_spec = rule["onExitCodes"], spec["template"]["spec"]
    yield from every(required, one_of("FailJob", "FailIndex", "Ignore", "Count"))(rule["action"])
    yield from each(fields(type=label_key, status=one_of("True", "False", "Unknown")))(
        rule["onPodConditions"]
    )
    yield from exactly_one("onExitCodes", "onPodConditions")(rule)
    if rule["action"].text == "FailIndex" and not spec["backoffLimitPerIndex"]:
        yield Fault(rule["action"], "can be FailIndex only with backoffLimitPerIndex.")
    yield from one_of("In", "NotIn")(codes["operator"])
    values = [code for value in codes["values"] if (code := value.integer) is not None]
    if values != sorted(set(values)) or (codes["operator"].text == "In" and 0 in values):
        yield Fault(codes["values"], "must rise without repeats, and with In must not hold 0.")
    names = [container["name"] for key in ("containers", "initContainers") for container in pod_spec[key]]
    if (name := codes["containerName"].text) and not any(n.is_unknown or n.text == name for n in names):
        yield Fault(codes["containerName"], "names no container of the pod.")


def _indexing(spec: Field) -> Faults:
    mode = spec["completionMode"]
    if mode.text == "Indexed":
        if spec["parallelism"].is_set and not spec["completions"]:
            yield Fault(spec["completions"], "is required in an Indexed Job. Add it.")
        yield from between(0, _MOST_INDEXED_PODS)(spec["parallelism"])
    elif not mode.is_unknown:
        for key in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"):
            yield from forbidden(spec[key], "needs completionMode: Indexed")
    if not spec["backoffLimitPerIndex"]:
        yield from forbidden(spec["maxFailedIndexes"], "needs backoffLimitPerIndex")


def _is_user_label(key: Field) -> bool:
    """Return whether a label key is the user's own, and not Kubernetes' job-name or controller-uid."""
    return not key.text.endswith(("job-name", "controller-uid"))


def job(spec: Field) -> Faults:
    """Yield the faults of a Job's spec."""
    restart = spec["template"]["spec"]["restartPolicy"]
    yield from every(_own_fields, _indexing)(spec)
    yield from pod(spec["template"]["spec"])
    if restart.value in (None, "", "Always"):
        yield Fault(restart, "must be Never or OnFailure in a Job.")
    if spec["podFailurePolicy"].is_set:
        if restart.text == "OnFailure":
            yield Fault(restart, "must be Never while there is a podFailurePolicy.")
        if spec["podReplacementPolicy"].text == "TerminatingOrFailed":
            yield Fault(spec["podReplacementPolicy"], "must be Failed while there is a podFailurePolicy.")
    for rule in spec["podFailurePolicy"]["rules"]:
        yield from _failure_rule(rule, spec)
    selects_user_labels = any(map(_is_user_label, keys_in(spec["selector"]["matchLabels"])))
    if spec["manualSelector"].value is True:
        yield from required(spec["selector"])
    elif not spec["manualSelector"].is_unknown and selects_user_labels:
        yield Fault(spec["selector"], "is Kubernetes' to set. Remove it, or set manualSelector.")


def _schedule(field: Field) -> Faults:
    text = field.text
    if "TZ" in text:
        yield Fault(field, "cannot name a time zone. Use timeZone.")
    elif text and not re.fullmatch(r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)", text):
        try:
            # Kubernetes ignores a stray comma.
            parts = (",".join(filter(None, part.split(","))) for part in text.split())
            cron(" ".join(parts))
        except ValueError:
            yield Fault(field, "must be minute, hour, day, month and weekday (0 to 6), as in 30 2 * * 1-5.")


_TIME_ZONE_PART = re.compile(r"(?!-|\.\.?$)[-+.\w]{1,14}", re.ASCII)


def _time_zone(field: Field) -> Faults:
    if not (name := field.text):
        return
    message = "is not a time zone such as Asia/Shanghai."
    if name.lower() == "local" or not all(map(_TIME_ZONE_PART.fullmatch, name.split("/"))):
        yield Fault(field, message)
    # A machine may have no zone database, or an older one than the cluster's.
    elif (zones := _time_zones()) and name not in zones:
        yield Fault(field, message, certain=False)


cron_job = fields(
    schedule=every(required, _schedule),
    timeZone=_time_zone,
    concurrencyPolicy=one_of("Allow", "Forbid", "Replace"),
    startingDeadlineSeconds=_seconds,
    successfulJobsHistoryLimit=not_negative,
    failedJobsHistoryLimit=not_negative,
    jobTemplate=fields(spec=job),
)
