"""Splits a stack's config into sections, whether it comes from files, the running engine or a plan.

A section is the value of one top-level key, such as `gpupools:pools`.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpupools.core.base.messages import nearest, suggest
from gpupools.core.base.names import normalize_key
from gpupools.core.specs.parsing import KeyPath, Problem
from gpupools.core.stackfile.defaults import DEFAULTS, SHARED_SECTIONS, UNSHARED_SECTIONS, over_defaults
from gpupools.core.stackfile.sections import ACCOUNT, SECTIONS

NAMESPACE = "gpupools"


@dataclass
class StackConfig:
    """A stack's `gpupools:` sections, merged over their defaults but not yet validated."""

    sections: dict[str, Any] = field(default_factory=dict)
    regions: dict[str, Any] = field(default_factory=dict)  # By provider.
    problems: list[Problem] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # Secret sections, which no message may quote.
    plain_secrets: list[KeyPath] = field(default_factory=list)  # Secrets that are not encrypted.
    # A problem for each stack key that discards settings of the project's file. Only the files show this.
    hidden: list[Problem] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # Every key as it is written, in any namespace.
    root: Path | None = None  # The project's folder, which holds its own rules.

    @property
    def is_account(self) -> bool:
        """Whether this is the config of an account stack: it has `gpupools:account`, readable or not."""
        return ACCOUNT in self.sections or ACCOUNT in self.withheld


def stack_config(
    values: Mapping[str, Any], secret_keys: Iterable[str] = (), root: Path | None = None
) -> StackConfig:
    """Return a StackConfig with the `gpupools:` sections in `values`, and a problem for each invalid key.

    `values` maps full config keys, such as "gpupools:pools", to values. A structured value may be JSON text,
    as the engine passes it. `secret_keys` are the keys that Pulumi holds as secrets, and `root` is the
    project's folder.
    """
    config, secret_keys = StackConfig(keys=list(values), root=root), set(secret_keys)
    by_normalized = {normalize_key(section): section for section in (*SECTIONS, DEFAULTS)}
    removed = set()
    for key, value in values.items():
        namespace, _, name = key.partition(":")
        section = by_normalized.get(normalize_key(name))
        if name == "region" and key not in secret_keys:
            config.regions[namespace] = value
        if namespace.lower() != NAMESPACE:
            if section and _is_misspelt_namespace(namespace):
                config.problems.append(Problem((key,), f"unknown key. Did you mean {NAMESPACE}:{section}?"))
        elif section is None:
            advice = suggest(name, by_normalized.values()).replace("mean ", f"mean {NAMESPACE}:")
            config.problems.append(Problem((key,), f"unknown key. {advice}"))
        elif section in config.sections:
            config.problems.append(Problem((key,), "is given twice, in two spellings. Remove one."))
        elif key in secret_keys and section != "secrets":
            config.withheld.update(SHARED_SECTIONS if section == DEFAULTS else [section])
            advice = "Move it under gpupools:secrets, and use it as env: {NAME: {secret: name}}."
            config.problems.append(Problem((key,), f"a secure value makes this whole key secret. {advice}"))
        elif value not in (None, ""):
            config.sections[section] = _decode_json(value)
            if section == "secrets" and key not in secret_keys and config.sections[section]:
                config.plain_secrets.append((key,))
        elif section == ACCOUNT:  # It has no default to remove, and needs no keys.
            config.sections[section] = {}
        else:  # The engine hands over a null as "".
            removed.add(section)
    for section, default in _pop_defaults(config).items():
        # The defaults describe a project's clusters, and its account stack has none.
        if section not in {*removed, *config.withheld} and not config.is_account:
            own = config.sections.get(section)
            config.sections[section] = default if own is None else over_defaults(section, default, own)
    return config


def _is_misspelt_namespace(namespace: str) -> bool:
    # A longer name with a dash, such as gpupools-ci, is a project's own namespace.
    has_suffix = "-" in namespace[len(NAMESPACE) :]
    return nearest(namespace, [NAMESPACE], cutoff=0.85) is not None and not has_suffix


def _pop_defaults(config: StackConfig) -> dict[str, Any]:
    """Remove `gpupools:defaults` from the config's sections, and return the valid sections in it."""
    raw, key = config.sections.pop(DEFAULTS, {}), f"{NAMESPACE}:{DEFAULTS}"
    if not isinstance(raw, Mapping):
        config.problems.append(Problem((key,), "must be a map of sections, as in {cluster: {…}}."))
        return {}
    defaults, by_normalized = {}, {normalize_key(section): section for section in SECTIONS}
    for written, value in raw.items():
        name = str(written).removeprefix(f"{NAMESPACE}:")
        section = by_normalized.get(normalize_key(name))
        if section is None:
            fix = "Move it up, beside gpupools:defaults." if ":" in name else suggest(name, SHARED_SECTIONS)
            config.problems.append(Problem((key, written), f"unknown key. {fix}"))
        elif section in UNSHARED_SECTIONS:
            config.problems.append(Problem((key, written), UNSHARED_SECTIONS[section]))
        elif section in defaults:
            config.problems.append(Problem((key, written), "is given twice, in two spellings. Remove one."))
        elif value is not None:
            defaults[section] = value
    return defaults


def _decode_json(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
