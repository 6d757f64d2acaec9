"""Reads YAML as the Pulumi engine does, with line numbers and with limits on size and depth.

The engine's parser is a port of libyaml. So this module builds values from libyaml's parse events, and
decides whether a scalar is a number, a boolean or a string by the engine's rules.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import yaml

from gpupools.core.base.messages import did_you_mean, nearest
from gpupools.core.specs.base import WrittenFloat, WrittenInt
from gpupools.core.specs.parsing import KeyPath

MAX_BYTES = 5_000_000
MAX_DEPTH = 50
MAX_VALUES = 500_000

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})")
_TIMESTAMP = re.compile(r"([0-9]{4}-\d\d-\d\d)(?:[Tt](\d\d:\d\d:\d\d)Z| (\d\d:\d\d:\d\d))")


class YamlError(Exception):
    """Raised for YAML that cannot be read, with the line of the cause."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Located(dict[str, Any]):
    """A YAML map that records in `lines` the line number of each key."""

    lines: dict[str, int]


class LocatedList(list[Any]):
    """A YAML list that records in `lines` the line number of each item."""

    lines: dict[int, int]


@dataclass
class Document:
    """A parsed YAML file: its value, and the keys that occur twice in one map."""

    value: Any = None
    duplicates: list[tuple[KeyPath, int]] = field(default_factory=list)  # Each repeated key, with its line.


def _typed_scalar(text: str, line: int) -> Any:
    """Convert an unquoted YAML scalar to None, a bool, a number or a string, as the Pulumi engine does.

    A number keeps its original spelling, such as "1.10", in its `text` attribute. `line` is for errors.
    """
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 100:
        return text
    if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text):
        raise YamlError(line, f"Pulumi cannot read {text}. Put it in quotes.")
    if match := _TIMESTAMP.fullmatch(text):
        return f"{match[1]} {match[2] or match[3]} +0000 UTC"
    if match := _DATE.fullmatch(text):
        try:
            return f"{date(*map(int, match.groups()))} 00:00:00 +0000 UTC"
        except ValueError:
            return text
    digits = text.replace("_", "")
    value: WrittenInt | WrittenFloat
    if _INTEGER.fullmatch(digits):
        value = WrittenInt(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
        if abs(value) >= 2**63:
            raise YamlError(line, "Pulumi cannot read a number this large. Put it in quotes.")
    elif _FLOAT.fullmatch(digits) and abs(float(digits)) != float("inf"):
        value = WrittenFloat(digits)
    else:
        return text
    value.text = text
    return value


class _Builder:
    """Builds a Document from the YAML parser's events, within the limits on size and depth.

    An alias (*name) counts towards the limits as all the values that it expands to, so that a small file
    cannot expand without limit.
    """

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.document = Document()
        # name → (value, how many values it holds, how deep it goes)
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = 0
        self.deepest = 0

    def node(self, event: Any, path: KeyPath) -> Any:
        """Return the value that starts with this event, reading any events inside it."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                # The name is not repeated: it may be a password that starts with *.
                near = nearest(event.anchor or "", self.anchors)
                fix = did_you_mean(
                    near and f"*{near}", otherwise="Define it above with &, or put text in quotes."
                )
                raise YamlError(line, f"this * names no finished anchor. {fix}")
            value, size, depth = self.anchors[event.anchor or ""]
            self.check_limits(size, len(path) + depth, line)
            return value
        values_before, deepest_before, self.deepest = self.values, self.deepest, 0
        self.check_limits(1, len(path), line)
        if isinstance(event, yaml.ScalarEvent):
            is_typed = event.implicit[0] or re.search(r":(int|float|bool|null)$", event.tag or "")
            value = _typed_scalar(event.value, line) if is_typed else event.value
        else:
            value = self.mapping(path) if isinstance(event, yaml.MappingStartEvent) else self.sequence(path)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - values_before, self.deepest - len(path))
        self.deepest = max(self.deepest, deepest_before)
        return value

    def check_limits(self, size: int, depth: int, line: int) -> None:
        """Add `size` to the count of values, and raise a YamlError if the count or `depth` is too high."""
        self.values += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise YamlError(line, _TOO_DEEP)
        if self.values > MAX_VALUES:
            raise YamlError(line, f"more than {MAX_VALUES:,} values with aliases expanded. Use fewer.")

    def sequence(self, path: KeyPath) -> LocatedList:
        """Read a list, up to the event that ends it."""
        items = LocatedList()
        items.lines = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.lines[len(items)] = event.start_mark.line + 1
            items.append(self.node(event, (*path, len(items))))
        return items

    def mapping(self, path: KeyPath) -> Located:
        """Read a map, up to the event that ends it. Its own keys win over those that `<<` merges in."""
        entries = Located()
        entries.lines = {}
        merged: list[Any] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key = _key(self.node(event, (*path, "?")), line)
            value = self.node(next(self.events), (*path, key))
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(source, Located) for source in merged):
                    raise YamlError(line, "<< merges maps only. Give it an alias of a map.")
            elif key in entries:
                self.document.duplicates.append(((*path, key), line))
            else:
                entries[key], entries.lines[key] = value, line
        for source in merged:
            for key in (key for key in source if key not in entries):
                entries[key], entries.lines[key] = source[key], source.lines[key]
        return entries


def _key(value: Any, line: int) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, WrittenInt | WrittenFloat) and repr(value) == value.text:
        return value.text
    raise YamlError(line, "YAML does not read this key as it is written. Put it in quotes.")


def _syntax_advice(content: bytes, line: int) -> str:
    """Return a sentence of advice for a YAML syntax error at `line`, such as "Indent with spaces, not tabs."

    It looks at that line and the one before, because the parser often notices an error a line late. It also
    looks for invisible characters, which the parser's own message never names.
    """
    nearby = b"\n".join(content.splitlines()[max(line - 2, 0) : line]).decode(errors="replace")
    for pattern, advice in (
        (r"(?m)^ *\t", "Indent with spaces, not tabs."),
        (r"(?m)^```", "Remove the Markdown fence."),
        (
            "[\u00a0\u200b\u3000\uff1a]",
            "Retype the no-break or full-width space or colon here or just above.",
        ),
    ):
        if re.search(pattern, nearby):
            return advice
    return "Check the indentation, quotes and brackets here and just above."


def read_yaml(content: bytes) -> Document:
    """Return the one document in a YAML file's bytes, or raise a YamlError."""
    if len(content) > MAX_BYTES:
        raise YamlError(1, f"larger than {MAX_BYTES // 10**6} MB. Split it into several stacks.")
    builder = _Builder(yaml.parse(content, Loader=_LOADER))
    try:
        starts = (event for event in builder.events if isinstance(event, yaml.DocumentStartEvent))
        for index, start in enumerate(starts):
            value = builder.node(next(builder.events), ())
            if index == 0:
                builder.document.value = value
            elif value is not None:
                line = start.start_mark.line + 1 if start.start_mark else 1
                raise YamlError(line, "Pulumi ignores everything after this ---. Remove the line.")
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):
            raise YamlError(line, _TOO_DEEP) from None
        advice = _syntax_advice(content, line)
        raise YamlError(line, f"not valid YAML: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise YamlError(line, f"not readable text: {error.reason}. Save the file as UTF-8.") from None
    return builder.document
