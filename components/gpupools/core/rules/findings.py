"""Holds `Finding`, the message that users see, and turns problems in the config into findings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from gpupools.core.base.messages import printable
from gpupools.core.base.names import normalize_key, slug
from gpupools.core.base.properties import at
from gpupools.core.base.redaction import is_like_a_password, masked, shown, shown_key
from gpupools.core.base.tokens import reads_as_words
from gpupools.core.kube.names import DNS_LABEL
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
    """One rule's message about one target, with its severity and its place in the config."""

    rule: str
    severity: Severity
    target: str  # The name of a pool, workload, storage or namespace, or "cluster".
    message: str
    path: KeyPath = ()  # Where in the config the cause is.
    file: str | None = None
    line: int | None = None
    is_of_change: bool = False  # It is about one change, and not about what the stack is.

    def __post_init__(self) -> None:
        # Credentials are masked here, so that no rule can forget to.
        object.__setattr__(self, "message", masked(self.message))

    @property
    def kind(self) -> str:
        """Return what the target is: a pool, workload, storage, namespace or cluster."""
        is_entry = self.path[1:2] == (self.target,)
        return TARGET_KINDS.get(str(self.path[0]), "cluster") if is_entry else "cluster"

    def __str__(self) -> str:
        location = f"{self.file}:{self.line}: " if self.file else ""
        return printable(f"{location}{self.severity} [{self.rule}] {self.target}: {self.message}")

    def as_json(self) -> dict[str, str | int | None]:
        """Return the fields that JSON output shows."""
        return {key: getattr(self, key) for key in ("rule", "severity", "target", "message", "file", "line")}

    @classmethod
    def from_json(cls, entry: object) -> "Finding":
        """Rebuild an error finding from the JSON that a refused preview recorded in its plan.

        Missing or malformed fields get defaults, so a damaged entry still gives an error.
        """
        rule, target, message, file = (at(entry, key) for key in ("rule", "target", "message", "file"))
        line = at(entry, "line")
        has_location = isinstance(file, str) and isinstance(line, int)
        return cls(
            rule if isinstance(rule, str) and re.fullmatch(r"[-a-z0-9]{1,63}", rule) else "invalid-config",
            "error",
            target if isinstance(target, str) else "cluster",
            message if isinstance(message, str) else "the preview was refused. Run gpupools check for why.",
            file=file if has_location else None,
            line=line if has_location else None,
        )


def _names_an_entry(path: KeyPath) -> bool:
    """Return whether a path's second key is the name of a pool, workload, storage or namespace."""
    section = normalize_key(str(path[0]).removeprefix("gpupools:"))
    return section in TARGET_KINDS and len(path) > 1


def _redacted_path(path: KeyPath, message: str) -> list[str | int]:
    """Return the keys of a config path, with any key that may be a mistyped secret hidden.

    `message` is the problem's message. If it says that the last key is unknown or invalid, that key is
    treated with more suspicion.
    """
    keys = [key if isinstance(key, int) else shown_key(key) for key in path]
    last, above = path[-1], [normalize_key(str(key)) for key in path[-3:-1]]
    if isinstance(last, str) and "Did you mean" not in message:
        is_unknown = message.startswith(UNKNOWN_KEY)
        is_refused_variable = above[-1:] == ["env"] and repr(shown(last)) in message
        # Among variables, whatever is neither a name nor a known key is most likely a value.
        is_stray = (is_unknown and "env" in above) or is_refused_variable
        keys[-1] = shown_key(last, is_suspect=is_stray or (is_unknown and is_like_a_password(last)))
    # A name such as qwen25coder7b looks random to `shown_key`, and the reader needs it to find the entry.
    if _names_an_entry(path) and re.fullmatch(DNS_LABEL, name := str(path[1])) and reads_as_words(name):
        keys[1] = masked(name)
    return keys


def _redacted_message(message: str, path: KeyPath, keys: list[str | int]) -> str:
    """Return a problem's message without anything that may be a secret pasted in the wrong place.

    `path` is the problem's place in the config, and `keys` is the same path with its suspect keys hidden.
    A key that is hidden there is hidden in the message too.
    """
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
    """Turn a problem in the config into an `invalid-config` error, with possible secrets hidden.

    `under` is the config path to which the problem's own path is relative.
    """
    path = (*under, *problem.path)
    keys = _redacted_path(path, problem.message)
    message = _redacted_message(problem.message, path, keys)
    if _names_an_entry(path):
        target, keys = str(keys[1]), keys[2:]
    else:
        target = "account" if path[0] == "account" else "cluster"
        keys = keys[1:] if path[0] == target else keys
    location = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    return Finding("invalid-config", "error", target, f"{location}: {message}" if location else message, path)


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings without duplicates, sorted by severity (errors first) and then by line."""
    return sorted(dict.fromkeys(findings), key=lambda f: (SEVERITIES.index(f.severity), f.line or 0))


def fails(findings: Iterable[Finding], *, strict: bool) -> bool:
    """Return whether there is an error or, with `strict`, any finding that is not waived."""
    return any(f.severity == "error" or (strict and f.severity != "waived") for f in findings)


def tally(findings: Iterable[Finding]) -> str:
    """Return how many findings there are of each severity, as in "2 errors, 1 waived"."""
    severities = [finding.severity for finding in findings]
    parts = [
        f"{n} {severity}s" if n > 1 and severity in ("error", "warning") else f"{n} {severity}"
        for severity in SEVERITIES
        if (n := severities.count(severity))
    ]
    return ", ".join(parts) or "no findings"
