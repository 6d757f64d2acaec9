"""The base model, and field types that forgive how people write values."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from gpupools.core.base.messages import nearest, suggest
from gpupools.core.base.names import camel, normalize_key
from gpupools.core.base.properties import is_output
from gpupools.core.base.redaction import shown
from gpupools.core.kube.quantities import amount_of, canonical, seconds_in

T = TypeVar("T")
UNKNOWN_KEY = "unknown key."
_MOST_LISTED = 25


@dataclass(frozen=True)
class Also:
    """In an annotation: a shorthand that the field's validator takes too, for the generated types."""

    kind: type


class WrittenInt(int):
    """A number from a stack file that remembers its spelling, such as 0755."""

    text: str


class WrittenFloat(float):
    """A number from a stack file that remembers its spelling, such as 1.30."""

    text: str


@cache
def keys_of(spec: type[BaseModel]) -> dict[str, str]:
    """Folded key → the key as the docs spell it."""
    return {normalize_key(name): camel(name) for name in spec.model_fields}


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        read = str(int(value)) if isinstance(value, float) and value.is_integer() else repr(value)
        written = getattr(value, "text", read)
        if written != read and "." not in written and len(written) > 4:
            # So many digits may be a PIN or a password.
            raise ValueError("YAML reads this as a number, which changes its spelling. Put it in quotes.")
        if written != read:
            raise ValueError(f'YAML reads {written} as the number {read}. Put it in quotes: "{written}".')
        return read
    if isinstance(value, str):
        # The engine hands an unquoted date over in Go's format.
        return re.sub(r"^(\d{4}-\d\d-\d\d) 00:00:00 \+0000 UTC$", r"\1", value)
    return value


def _text_or_output(value: Any) -> Any:
    value = as_text(value)
    if isinstance(value, str) or is_output(value):
        return value
    raise ValueError("must be text.")


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false.")
    if isinstance(value, WrittenInt) and re.fullmatch(r"0\d+", value.text) and int(value.text) != value:
        raise ValueError(f"YAML reads {value.text} as the octal number {value}. Drop the leading zero.")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    repeated = next((value for value, times in Counter(values).items() if times > 1), None)
    if repeated is not None:
        raise ValueError(f"lists {shown(repeated)} twice. Remove one.")
    return values


def _not_blank(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"\S+", value.strip()):
        raise ValueError("must be one word, not blank and without spaces.")
    return value.strip() if isinstance(value, str) else value


def matching(pattern: str, expected: str, prepare: Callable[[str], str] = str.strip) -> AfterValidator:
    def check(value: str) -> str:
        if len(value) > 320 or not re.fullmatch(pattern, prepare(value), re.ASCII):
            raise ValueError(f"{shown(value)!r} is not {expected}.")
        return prepare(value)

    return AfterValidator(check)


def not_empty(without_it: str) -> BeforeValidator:
    """Refuse an empty list, text or null under a key that narrows access. The argument ends the advice."""

    def check(value: Any) -> Any:
        written = value.strip() if isinstance(value, str) else value
        if value is None or (isinstance(written, list | tuple | str) and not written):
            raise ValueError(f"is empty. Fill it in, or remove the key to {without_it}.")
        return value

    return BeforeValidator(check)


def lowered(value: str) -> str:
    return value.strip().lower()


def one_of(*choices: str) -> BeforeValidator:
    by_folded = {normalize_key(choice): choice for choice in choices}

    def choose(value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError(f"must be one of: {', '.join(choices)}.")
        if normalize_key(value) not in by_folded:
            raise ValueError(f"{shown(value)!r} is not valid. {suggest(value, choices)}")
        return by_folded[normalize_key(value)]

    return BeforeValidator(choose)


def _quantity(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return value
    text = str(value).strip().removesuffix(".0")
    if amount_of("", text):
        return canonical(text)
    near = re.fullmatch(r"([\d.]+) ?([kmgt])i?b?", text, re.IGNORECASE)
    fix = f"Did you mean {near[1]}{near[2].upper()}i?" if near else "Write it like 16Gi, 4 or 500m."
    raise ValueError(f"{shown(text)!r} is not a positive Kubernetes quantity. {fix}")


def _duration(value: Any) -> str:
    if not isinstance(value, str) or not seconds_in(lowered(value)):
        raise ValueError("must be a duration with its unit, such as 90s, 10m or 1h30m.")
    return lowered(value)


def _label_key(value: str) -> str:
    prefix, slash, name = value.rpartition("/")
    domain = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
    if not re.fullmatch(_LABEL, name) or (slash and (len(prefix) > 253 or not re.fullmatch(domain, prefix))):
        raise ValueError(f"{shown(value)!r} is not a Kubernetes key: [domain/]name, with {_LABEL_HELP}.")
    return value


_LABEL = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_HELP = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"

Text = Annotated[str, BeforeValidator(as_text)]
Word = Annotated[Text, AfterValidator(_not_blank)]
# Text, or in Python an Output of text.
Deferred = Annotated[Any, PlainValidator(_text_or_output, json_schema_input_type=str)]
Id = Annotated[Deferred, AfterValidator(_not_blank)]
Count = Annotated[int, BeforeValidator(_as_number)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_as_number)]
Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Distinct = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Quantity = Annotated[str, BeforeValidator(_quantity, json_schema_input_type=str | float), Also(float)]
Duration = Annotated[str, BeforeValidator(_duration)]
LabelKey = Annotated[Text, AfterValidator(_label_key)]
LabelValue = Annotated[Text, matching(f"({_LABEL})?", f"a label value: use {_LABEL_HELP}"), Also(int)]
ObjectName = Annotated[
    Text, matching(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", "a Kubernetes name: use a-z, 0-9, '-' and '.'")
]
Zone = Annotated[
    Text,
    matching(
        r"[a-z]{2}(-[a-z0-9]+)+(-|(?<=\d))[a-z]", "a zone such as cn-hangzhou-j or cn-north-4a", lowered
    ),
]
InstanceType = Annotated[
    Text,
    matching(r"[-a-z0-9]+(\.[-a-z0-9]+){2,3}", "an instance type such as ecs.gn7i-c8g1.2xlarge", lowered),
]


def unknown_key(key: object, spec: type[BaseModel]) -> str:
    keys = keys_of(spec).values()
    if len(keys) <= _MOST_LISTED or nearest(str(key), keys):
        return f"{UNKNOWN_KEY} {suggest(str(key), keys)}"
    if "expose" in keys and normalize_key(str(key)) in ("allowfrom", "balancer"):
        return f"{UNKNOWN_KEY} It goes under expose, as in expose: {{type: public, {key}: …}}."
    raw = " A field of the resource itself goes under overrides." if "overrides" in keys else ""
    return f"{UNKNOWN_KEY} Remove it, or look it up in the config reference.{raw}"


class Spec(BaseModel):
    """Keys match in any letter case, camelCase or snake_case. A null is the same as no key."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=camel,
        validate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,
    )
    shorthands: ClassVar[tuple[type, ...]] = ()  # What `expand` takes in place of a map.
    # Keys that narrow who has access. A null there is validated, since no key at all would mean everyone.
    narrowing: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _canonical_keys(cls, given: Any) -> Any:
        given = cls.expand(given)
        if not isinstance(given, Mapping):
            return given
        known, spelt = keys_of(cls), {}
        for key, value in given.items():
            name = known.get(normalize_key(str(key)))
            if name in spelt:
                raise PydanticCustomError(
                    "twice", "is given twice, in two spellings. Remove one.", {"key": name}
                )
            if name is None:
                # Pydantic reports an extra key with its value, so the value carries the advice.
                spelt[str(key)] = unknown_key(key, cls)
            elif value is not None or name in cls.narrowing:
                spelt[name] = value
        return spelt

    @classmethod
    def expand(cls, given: Any) -> Any:
        """Turn a shorthand into the full form."""
        return given

    def given(self) -> list[str]:
        """The keys that the author set."""
        return [camel(name) for name in type(self).model_fields if name in self.model_fields_set]


def field(description: str, default: Any = None, **limits: Any) -> Any:
    """A field. Descriptions become the config reference and the editors' JSON Schema."""
    return Field(default, description=description, **limits)


def nested_specs(*specs: type[Spec]) -> list[type[Spec]]:
    """These and all that their fields hold, each once, a spec before those inside it."""

    def within(annotation: Any) -> list[type[Spec]]:
        if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
            return nested_specs(annotation)
        return [spec for argument in get_args(annotation) for spec in within(argument)]

    found: list[type[Spec]] = []
    for spec in specs:
        found += [spec, *(s for field in spec.model_fields.values() for s in within(field.annotation))]
    return list(dict.fromkeys(found))
