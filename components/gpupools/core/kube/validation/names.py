"""Names, labels, annotations and label selectors."""

import re

from gpupools.core.base.field_path import Field
from gpupools.core.kube.validation.checks import (
    Check,
    Fault,
    Faults,
    each,
    every,
    fields,
    matching,
    one_of,
    required,
)

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DOMAIN}/)?{_WORD}")
_ENDS = "with a letter or digit at each end"
_KEY_FORM = f"[domain/]name, where the name has up to 63 letters, digits, '-', '_' and '.', {_ENDS}"
_ANNOTATION_BYTES = 256 * 1024

dns_label = matching(_LABEL, 63, f"made of a-z, 0-9 and '-', {_ENDS}")
dns_name = matching(_DOMAIN, 253, f"made of a-z, 0-9, '-' and '.', {_ENDS}")
label_value = matching(_WORD, 63, f"made of letters, digits, '-', '_' and '.', {_ENDS}")
data_key = matching(r"(?!\.$|\.\.)[-._a-zA-Z0-9]+", 253, "made of letters, digits, '-', '_' and '.'")
port_name = matching(
    r"(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*", 15, "a port's name: a-z, 0-9 and single '-', with a letter"
)


def label_key(place: Field) -> Faults:
    if place.text and not _KEY.fullmatch(place.text):
        yield Fault(place, f"must be {_KEY_FORM}.")


def keys_in(mapping: Field) -> list[Field]:
    """Each key of a map, as if it were the value."""
    return [] if mapping.is_unknown else [Field(entry.key, entry.path) for entry in mapping.entries()]


def labels(mapping: Field) -> Faults:
    for entry in [] if mapping.is_unknown else mapping.entries():
        if not _KEY.fullmatch(entry.key):
            yield Fault(entry, f"the key must be {_KEY_FORM}.")
        yield from label_value(entry)


def _annotations(mapping: Field) -> Faults:
    for key in keys_in(mapping):
        if not _KEY.fullmatch(key.text.lower()):
            yield Fault(key, f"the key must be {_KEY_FORM}.")
    if sum(len(entry.key) + len(entry.text) for entry in mapping.entries()) > _ANNOTATION_BYTES:
        yield Fault(mapping, "must be at most 256 KiB in all. Move the data to a ConfigMap.")


def expression(*operators: str) -> Check:
    own_fields = fields(key=every(required, label_key), operator=every(required, one_of(*operators)))

    def check(item: Field) -> Faults:
        operator, values = item["operator"].text, item["values"]
        yield from own_fields(item)
        if operator not in operators or values.is_unknown:
            return
        given = len(list(values))
        if operator in ("In", "NotIn") and not given:
            yield Fault(values, f"needs at least one value, with {operator}.")
        elif operator in ("Exists", "DoesNotExist") and given:
            yield Fault(values, f"cannot go with {operator}. Remove it.")
        elif operator in ("Gt", "Lt") and given != 1:
            yield Fault(values, f"needs exactly one value, with {operator}.")
        yield from each(label_value)(values)

    return check


def selects(selector: Field, mapping: Field) -> bool:
    """False only where it surely does not."""
    for wanted in selector["matchLabels"].entries():
        found = mapping[wanted.key]
        if not (wanted.is_unknown or found.is_unknown or found.value == wanted.value):
            return False
    for item in selector["matchExpressions"]:
        found, values = mapping[item["key"].text], list(item["values"])
        if item["key"].text and not any(place.is_unknown for place in (found, *values)):
            is_among = bool(found) and any(value.value == found.value for value in values)
            holds = {"In": is_among, "NotIn": not is_among, "Exists": bool(found), "DoesNotExist": not found}
            if not holds.get(item["operator"].text, True):
                return False
    return True


_expressions = each(expression("In", "NotIn", "Exists", "DoesNotExist"))

CHECKS: dict[str, Check] = {
    "metadata.labels": labels,
    "metadata.annotations": _annotations,
    "matchLabels": labels,
    "selector.matchExpressions": _expressions,
    "labelSelector.matchExpressions": _expressions,
    "namespaceSelector.matchExpressions": _expressions,
}
