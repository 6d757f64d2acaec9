"""Holds `Spec`, the base of every spec, and the field types that accept values as people write them."""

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
from gpupools.core.kube.names import DNS_SUBDOMAIN, LABEL_KEY, LABEL_NAME
from gpupools.core.kube.quantities import amount_of, canonical, seconds_in

T = TypeVar("T")
UNKNOWN_KEY = "unknown key."
# A message lists the keys of a spec only if it has no more than this.
_MOST_LISTED = 25
_LABEL_HELP = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"


@dataclass(frozen=True)
class Also:
    """Marks, in an annotation, another type that the field's validator takes, for the generated types."""

    kind: type


class WrittenInt(int):
    """A number from a stack file that remembers its spelling, such as 0755."""

    text: str


class WrittenFloat(float):
    """A number from a stack file that remembers its spelling, such as 1.30."""

    text: str


@cache
def keys_of(spec: type[BaseModel]) -> dict[str, str]:
    """Return a spec's keys as the docs spell them, by their normalized form."""
    return {normalize_key(name): camel(name) for name in spec.model_fields}


def as_text(value: Any) -> Any:
    """Return a YAML scalar as the text that its author wrote.

    Raise a ValueError for a number whose spelling YAML changes, as it does 1.30. Anything but a scalar is
    returned as it is.
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        read = str(int(value)) if isinstance(value, float) and value.is_integer() else repr(value)
        written = getattr(value, "text", read)
        if written != read and "." not in written and len(written) > 4:
            # This message leaves the value out, since so many digits may be a PIN or a password.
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
    """Return a validator that text matches a pattern after `prepare`. `expected` describes the pattern."""

    def check(value: str) -> str:
        if len(value) > 320 or not re.fullmatch(pattern, prepare(value), re.ASCII):
            raise ValueError(f"{shown(value)!r} is not {expected}.")
        return prepare(value)

    return AfterValidator(check)


def not_empty(without_it: str) -> BeforeValidator:
    """Return a validator that refuses an empty list, text or null under a key that narrows access.

    `without_it` says what leaving the key out would do, and ends the advice.
    """

    def check(value: Any) -> Any:
        written = value.strip() if isinstance(value, str) else value
        if value is None or (isinstance(written, list | tuple | str) and not written):
            raise ValueError(f"is empty. Fill it in, or remove the key to {without_it}.")
        return value

    return BeforeValidator(check)


def lowered(value: str) -> str:
    """Return text in lower case, without the space around it."""
    return value.strip().lower()


def one_of(*choices: str) -> BeforeValidator:
    """Return a validator that takes a choice in any letter case, and gives it the spelling listed here."""
    by_normalized = {normalize_key(choice): choice for choice in choices}

    def choose(value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError(f"must be one of: {', '.join(choices)}.")
        if normalize_key(value) not in by_normalized:
            raise ValueError(f"{shown(value)!r} is not valid. {suggest(value, choices)}")
        return by_normalized[normalize_key(value)]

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
    if not re.fullmatch(LABEL_KEY, value):
        raise ValueError(f"{shown(value)!r} is not a Kubernetes key: [domain/]name, with {_LABEL_HELP}.")
    return value


# Text, or a number or boolean that YAML made of it.
Text = Annotated[str, BeforeValidator(as_text)]
Word = Annotated[Text, AfterValidator(_not_blank)]
# Text, or in Python an Output of text.
Deferred = Annotated[Any, PlainValidator(_text_or_output, json_schema_input_type=str)]
# One word, or in Python an Output of one.
Id = Annotated[Deferred, AfterValidator(_not_blank)]
Count = Annotated[int, BeforeValidator(_as_number)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_as_number)]
# A list, or one item for a list of one. `Distinct` also refuses repeats.
Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Distinct = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Quantity = Annotated[str, BeforeValidator(_quantity, json_schema_input_type=str | float), Also(float)]
Duration = Annotated[str, BeforeValidator(_duration)]
LabelKey = Annotated[Text, AfterValidator(_label_key)]
LabelValue = Annotated[Text, matching(f"({LABEL_NAME})?", f"a label value: use {_LABEL_HELP}"), Also(int)]
ObjectName = Annotated[Text, matching(DNS_SUBDOMAIN, "a Kubernetes name: use a-z, 0-9, '-' and '.'")]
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


def _advice_to_nest(key: str, spec: type[BaseModel]) -> str | None:
    """Return where a key belongs, if a spec one level down lists it as `often_misplaced`."""
    for name, declared in spec.model_fields.items():
        for inner in _specs_in(declared.annotation):
            if example := inner.often_misplaced.get(keys_of(inner).get(normalize_key(key), "")):
                return f"It goes under {camel(name)}, as in {camel(name)}: {example}."
    return None


def unknown_key(key: object, spec: type[BaseModel]) -> str:
    """Return the message for a key that a spec does not have, with the most useful advice for it."""
    keys = keys_of(spec).values()
    if len(keys) <= _MOST_LISTED or nearest(str(key), keys):
        return f"{UNKNOWN_KEY} {suggest(str(key), keys)}"
    if advice := _advice_to_nest(str(key), spec):
        return f"{UNKNOWN_KEY} {advice}"
    hint = " A field of the resource itself goes under overrides." if "overrides" in keys else ""
    return f"{UNKNOWN_KEY} Remove it, or look it up in the config reference.{hint}"


class Spec(BaseModel):
    """The base of every spec.

    Keys match in any letter case, in camelCase or snake_case. A null is the same as no key, except under a
    key in `narrowing`.
    """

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
    # Keys that people write one level too high, each with an example of this spec that has it.
    often_misplaced: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _canonical_keys(cls, raw: Any) -> Any:
        raw = cls.expand(raw)
        if not isinstance(raw, Mapping):
            return raw
        known, canonical_form = keys_of(cls), {}
        for key, value in raw.items():
            name = known.get(normalize_key(str(key)))
            if name in canonical_form:
                raise PydanticCustomError(
                    "twice", "is given twice, in two spellings. Remove one.", {"key": name}
                )
            if name is None:
                # Pydantic reports an extra key with its value, so the value carries the advice.
                canonical_form[str(key)] = unknown_key(key, cls)
            elif value is not None or name in cls.narrowing:
                canonical_form[name] = value
        return canonical_form

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Return the full form of a shorthand, and anything else as it is."""
        return raw

    def given(self) -> list[str]:
        """Return the keys that the author set, in camelCase."""
        return [camel(name) for name in type(self).model_fields if name in self.model_fields_set]


def field(description: str, default: Any = None, **limits: Any) -> Any:
    """Return a spec's field.

    A default of `...` makes it required. The description goes into the config reference and the editors' JSON
    Schema.
    """
    return Field(default, description=description, **limits)


def _specs_in(annotation: Any) -> list[type[Spec]]:
    """Return the specs that a field's type names, also inside a union, a list or a map."""
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
        return [annotation]
    return [spec for argument in get_args(annotation) for spec in _specs_in(argument)]


def nested_specs(*specs: type[Spec]) -> list[type[Spec]]:
    """Return these specs and all that their fields hold, each once. A spec comes before those inside it."""
    found: list[type[Spec]] = []
    for spec in specs:
        found.append(spec)
        for declared in spec.model_fields.values():
            found += nested_specs(*_specs_in(declared.annotation))
    return list(dict.fromkeys(found))
