"""Merges `overrides` into a resource's properties, and holds the result to the limits of the config keys.

A limit is written once, against a spec. To apply it to an override, each overridden field is read back as
the config key that sets it, the spec is validated again with those keys, and its limits are run again.
Whatever is new is the override's doing.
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
    """A config key, such as `network.serviceCidr`, with the value that a provider's field amounts to."""

    name: str
    value: Any  # None where the field is absent.


def with_overrides(properties: Properties, overrides: Properties) -> Properties:
    """Return properties with `overrides` merged over them. A field may be in camelCase or snake_case."""
    merged: Properties = merge(properties, {camel(key): value for key, value in overrides.items()})
    return merged


def spellings(overrides: Properties) -> dict[str, str]:
    """Map each overridden field to its name as it was written."""
    return {camel(written): written for written in overrides}


def _with_key(raw: Any, path: list[str], value: Any) -> Properties:
    """Return a spec's fields with the key at this path set, or removed if the value is None."""
    fields, first = dict(fields_of(raw)), snake(path[0])
    fields[first] = _with_key(fields.get(first, {}), path[1:], value) if path[1:] else value
    return {name: item for name, item in fields.items() if item is not None}


def _blamed_on(written: str, key: ConfigKey, problem: Problem) -> Problem:
    """Move a problem of the key to the override. A problem of another key stays, and names the override."""
    path = [normalize_key(part) for part in key.name.split(".")]
    if [normalize_key(str(part)) for part in problem.path[: len(path)]] == path:
        return Problem(("overrides", written, *problem.path[len(path) :]), problem.message)
    return Problem(problem.path, f"{problem.message} This follows from overrides.{written}.")


def overridden_key_problems(
    spec: S, overrides: Properties, keys: Mapping[str, ConfigKey], limits: Callable[[S], Iterable[Problem]]
) -> Iterator[Problem]:
    """Yield the problems that a spec would have if its overrides were written as config keys.

    `keys` has, by provider field, what the merged properties amount to. `limits` finds a spec's problems.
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
