"""Checks names, labels, annotations and label selectors."""

import re

from gpupools.core.base.field_path import Field
from gpupools.core.kube.names import (
    DNS_LABEL,
    DNS_SUBDOMAIN,
    LABEL_KEY,
    LABEL_NAME,
    MAX_DNS_LABEL,
    MAX_DNS_SUBDOMAIN,
)
from gpupools.core.kube.selectors import LABEL_OPERATORS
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

_KEY = re.compile(LABEL_KEY)
_ENDS = "with a letter or digit at each end"
_KEY_FORM = f"[domain/]name, where the name has up to 63 letters, digits, '-', '_' and '.', {_ENDS}"
_ANNOTATION_BYTES = 256 * 1024

dns_label = matching(DNS_LABEL, MAX_DNS_LABEL, f"made of a-z, 0-9 and '-', {_ENDS}")
dns_name = matching(DNS_SUBDOMAIN, MAX_DNS_SUBDOMAIN, f"made of a-z, 0-9, '-' and '.', {_ENDS}")
label_value = matching(LABEL_NAME, 63, f"made of letters, digits, '-', '_' and '.', {_ENDS}")
data_key = matching(r"(?!\.$|\.\.)[-._a-zA-Z0-9]+", 253, "made of letters, digits, '-', '_' and '.'")
port_name = matching(
    r"(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*", 15, "a port's name: a-z, 0-9 and single '-', with a letter"
)


def label_key(field: Field) -> Faults:
    """Yield a fault unless a field's value is a valid label key."""
    if field.text and not _KEY.fullmatch(field.text):
        yield Fault(field, f"must be {_KEY_FORM}.")


def keys_in(mapping: Field) -> list[Field]:
    """Return each key of a map as a field whose value is that key, so that a check can apply to it."""
    return [] if mapping.is_unknown else [Field(entry.key, entry.path) for entry in mapping.entries()]


def labels(mapping: Field) -> Faults:
    """Yield the faults of the keys and values in a map of labels."""
    if mapping.is_unknown:
        return
    for entry in mapping.entries():
        if not _KEY.fullmatch(entry.key):
            yield Fault(entry, f"the key must be {_KEY_FORM}.")
        yield from label_value(entry)


def annotations(mapping: Field) -> Faults:
    """Yield the faults of the keys in a map of annotations, and of its total size."""
    for key in keys_in(mapping):
        if not _KEY.fullmatch(key.text.lower()):
            yield Fault(key, f"the key must be {_KEY_FORM}.")
    if sum(len(entry.key) + len(entry.text) for entry in mapping.entries()) > _ANNOTATION_BYTES:
        yield Fault(mapping, "must be at most 256 KiB in all. Move the data to a ConfigMap.")


def expression(*operators: str) -> Check:
    """Return a check for one item of `matchExpressions` that may use these operators."""
    own_fields = fields(key=every(required, label_key), operator=every(required, one_of(*operators)))

    def check(item: Field) -> Faults:
        operator, values = item["operator"].text, item["values"]
        yield from own_fields(item)
        if operator not in operators or values.is_unknown:
            return
        value_count = len(list(values))
        if operator in ("In", "NotIn") and not value_count:
            yield Fault(values, f"needs at least one value, with {operator}.")
        elif operator in ("Exists", "DoesNotExist") and value_count:
            yield Fault(values, f"cannot go with {operator}. Remove it.")
        elif operator in ("Gt", "Lt") and value_count != 1:
            yield Fault(values, f"needs exactly one value, with {operator}.")
        yield from each(label_value)(values)

    return check


_expressions = each(expression(*LABEL_OPERATORS))

CHECKS: dict[str, Check] = {
    "metadata.labels": labels,
    "metadata.annotations": annotations,
    "matchLabels": labels,
    "selector.matchExpressions": _expressions,
    "labelSelector.matchExpressions": _expressions,
    "namespaceSelector.matchExpressions": _expressions,
}
