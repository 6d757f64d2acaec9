"""What a rule reports."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from gpupools.core.base.messages import printable
from gpupools.core.base.names import normalize_key, slug
from gpupools.core.base.properties import at
from gpupools.core.base.redaction import is_like_a_password, masked, shown, shown_key
from gpupools.core.specs.base import UNKNOWN_KEY
from gpupools.core.specs.parsing import KeyPath, Problem

Severity = Literal["error", "warning", "unchecked", "waived"]
REFUSED = "gpupools refuses this configuration:"
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "unchecked", "waived")
# Keys under which a secret is easily typed in place of its name.
_NEAR_SECRETS = {"env", "args", "command", "imagepullsecrets"}
# What a waiver's `kind` calls the entries of each section.
TARGET_KINDS = {"pools": "pool", "workloads": "workload", "storage": "storage", "namespaces": "namespace"}


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    target: str
    message: str
    path: KeyPath = ()
    file: str | None = None
    line: int | None = None
    is_of_change: bool = False  # It is about one change, and not about what the stack is.

    def __post_init__(self) -> None:
        # Here, so that no rule can forget it.
        object.__setattr__(self, "message", masked(self.message))

    @property
    def kind(self) -> str:
        """Of its target."""
        is_entry = self.path[1:2] == (self.target,)
        return TARGET_KINDS.get(str(self.path[0]), "cluster") if is_entry else "cluster"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return printable(f"{place}{self.severity} [{self.rule}] {self.target}: {self.message}")

    def as_json(self) -> dict[str, str | int | None]:
        return {key: getattr(self, key) for key in ("rule", "severity", "target", "message", "file", "line")}

    @classmethod
    def from_json(cls, entry: object) -> "Finding":
        """An error that a refused preview carried."""
        rule, target, message, file = (at(entry, key) for key in ("rule", "target", "message", "file"))
        line = at(entry, "line")
        is_placed = isinstance(file, str) and isinstance(line, int)
        return cls(
            rule if isinstance(rule, str) and re.fullmatch(r"[-a-z0-9]{1,63}", rule) else "invalid-config",
            "error",
            target if isinstance(target, str) else "cluster",
            message if isinstance(message, str) else "the preview was refused. Run gpupools check for why.",
            file=file if is_placed else None,
            line=line if is_placed else None,
        )


def _shown_keys(path: KeyPath, message: str) -> list[str | int]:
    keys = [key if isinstance(key, int) else shown_key(key) for key in path]
    last, above = path[-1], [normalize_key(str(key)) for key in path[-3:-1]]
    if isinstance(last, str) and "Did you mean" not in message:
        is_unknown = message.startswith(UNKNOWN_KEY)
        # Among variables, whatever is neither a name nor a known key is most likely a value.
        is_stray = (is_unknown and "env" in above) or (above[-1:] == ["env"] and repr(shown(last)) in message)
        keys[-1] = shown_key(last, is_suspect=is_stray or (is_unknown and is_like_a_password(last)))
    return keys


def _without_echoes(message: str, path: KeyPath, keys: list[str | int]) -> str:
    """`keys` are what may be shown of the path."""
    if _NEAR_SECRETS & {normalize_key(str(key)) for key in path[2:]}:
        message = re.sub(r"^(['\"]).*\1 is not", "is not", message)
    if message == "is not a variable name.":
        return f"{message} Write NAME: value, or for a secret NAME: {{secret: its-name}}."
    for key, safe in zip(map(str, path), map(str, keys), strict=True):
        if key != safe and len(key) > 3:
            message = message.replace(shown(key), safe).replace(key, safe).replace(key[:80], safe)
            message = message.replace(f"Did you mean {slug(key)}?", "Rename it.")
    return message


def invalid(problem: Problem, under: KeyPath = ()) -> Finding:
    path = (*under, *problem.path)
    keys = _shown_keys(path, problem.message)
    message = _without_echoes(problem.message, path, keys)
    section = normalize_key(str(path[0]).removeprefix("gpupools:"))
    if section in TARGET_KINDS and len(path) > 1:
        target, keys = str(keys[1]), keys[2:]
    else:
        target, keys = "cluster", keys[1:] if path[0] == "cluster" else keys
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    return Finding("invalid-config", "error", target, f"{place}: {message}" if place else message, path)


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda f: (SEVERITIES.index(f.severity), f.line or 0))


def fails(findings: Iterable[Finding], *, strict: bool) -> bool:
    return any(f.severity == "error" or (strict and f.severity != "waived") for f in findings)


def tally(findings: Iterable[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    parts = [
        f"{n} {severity}{'s' if n > 1 and severity in ('error', 'warning') else ''}"
        for severity in SEVERITIES
        if (n := severities.count(severity))
    ]
    return ", ".join(parts) or "no findings"
