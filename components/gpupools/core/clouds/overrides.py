"""Merges `overrides` into a resource's properties, and checks them as the config keys are checked.

Each check of a cloud's limits is written once, against a spec. To apply it to overrides, each overridden
provider field is translated back into the config key that sets it, such as `serviceCidr` into
`network.serviceCidr`. The spec is then validated and checked again with those keys. Any problem that is new
was caused by an override.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from gpupools.core.base.merging import merge
from gpupools.core.base.names import camel, normalize_key, snake
from gpupools.core.base.properties import UNKNOWN, Properties
from gpupools.core.specs.base import Spec
from gpupools.core.specs.parsing import Problem, fields_of, parse

S = TypeVar("S", bound=Spec)


class ConfigKey(NamedTuple):
    """A provider's field translated back into config: the key that sets it, and the value to give that key.

    For example, the field `serviceCidr` becomes the key `network.serviceCidr`.
    """

    name: str
    value: Any  # None where the field is absent.


def with_overrides(properties: Properties, overrides: Properties) -> Properties:
    """Return properties with `overrides` merged over them. A field may be in camelCase or snake_case."""
    merged: Properties = merge(properties, {camel(key): value for key, value in overrides.items()})
    return merged


def spellings(overrides: Properties) -> dict[str, str]:
    """Return a map from each overridden field's camelCase name to the name as the user wrote it."""
    return {camel(written): written for written in overrides}


def _with_key(raw: Any, path: list[str], value: Any) -> Properties:
    """Return a spec's fields with the key at this path set, or removed if the value is None."""
    fields, first = dict(fields_of(raw)), snake(path[0])
    fields[first] = _with_key(fields.get(first, {}), path[1:], value) if path[1:] else value
    return {name: item for name, item in fields.items() if item is not None}


def _blamed_on(written: str, key: ConfigKey, problem: Problem) -> Problem:
    """Return `problem`, changed to point at the override that caused it.

    `written` is the override's name as the user wrote it, and `key` is the config key that it stands for. A
    problem at that key moves to `overrides.<written>`. A problem at any other key keeps its path, and its
    message names the override.
    """
    path = [normalize_key(part) for part in key.name.split(".")]
    if [normalize_key(str(part)) for part in problem.path[: len(path)]] == path:
        return Problem(("overrides", written, *problem.path[len(path) :]), problem.message)
    return Problem(problem.path, f"{problem.message} This follows from overrides.{written}.")


def overridden_key_problems(
    spec: S, overrides: Properties, keys: Mapping[str, ConfigKey], limits: Callable[[S], Iterable[Problem]]
) -> Iterator[Problem]:
    """Yield the further problems that a spec would have if its overrides were written as config keys.

    `keys` maps a provider's field to the config key that sets it, with the field's value after the overrides
    are merged. `limits` is the function that checks a spec against the cloud's limits.
    """
    valid: dict[str, ConfigKey] = {}
    for field, written in spellings(overrides).items():
        if (key := keys.get(field)) is None or key.value == UNKNOWN:
            continue
        malformed = parse(type(spec), _with_key(spec, key.name.split("."), key.value)).problems
        yield from (_blamed_on(written, key, problem) for problem in malformed)
        if not malformed:
            valid[written] = key
    if not valid:
        return

    def problems_with(applied: Iterable[ConfigKey]) -> list[Problem]:
        fields = fields_of(spec)
        for name, value in applied:
            fields = _with_key(fields, name.split("."), value)
        return list(limits(type(spec).model_validate(fields)))

    own_problems = problems_with([])
    for problem in (problem for problem in problems_with(valid.values()) if problem not in own_problems):
        # The cause is an override without which the problem goes away.
        causes = (
            written
            for written, key in valid.items()
            if problem not in problems_with(other for other in valid.values() if other is not key)
        )
        cause = next(causes, next(iter(valid)))
        yield _blamed_on(cause, valid[cause], problem)
