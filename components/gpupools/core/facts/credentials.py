"""Finds where a manifest, or any other properties, hold a credential in clear."""

from collections.abc import Iterator
from typing import Any

from gpupools.core.base.credentials import spans_in, spans_in_words
from gpupools.core.base.field_path import Path

# A pod annotation that lists the config keys whose credentials gpupools moved into a Secret.
WRITTEN_IN_CLEAR = "gpupools/written-in-clear"
# The prefix of the environment variables that stand for a moved credential inside a longer string.
CREDENTIAL_VARIABLE = "GPUPOOLS_CREDENTIAL_"


def credentials_in(value: Any, path: Path = (), name: str = "") -> Iterator[Path]:
    """Yield the path of each string, at any depth of `value`, that holds a credential in clear.

    `path` is where `value` itself lies. `name` is the key or environment variable whose value it is, since a
    name can mark its value as a credential.
    """
    if isinstance(value, str):
        if spans_in(value, name):
            yield path
    elif isinstance(value, list):
        yield from _in_words([((*path, index), item) for index, item in enumerate(value)])
    elif isinstance(value, dict):
        # A container's command may end with the flag whose value starts its arguments.
        line = [key for key in ("command", "args") if isinstance(value.get(key), list)]
        if line:
            yield from _in_words(
                [((*path, key, n), word) for key in line for n, word in enumerate(value[key])]
            )
        for key, item in value.items():
            if key not in line:
                under = value.get("name", "") if key == "value" else key
                yield from credentials_in(item, (*path, str(key)), str(under))


def _in_words(items: list[tuple[Path, Any]]) -> Iterator[Path]:
    """Yield the path of each item of a list that holds a credential. `items` are (path, item) pairs.

    The list is read as a command line, so a flag such as `--password` marks the item after it.
    """
    found = spans_in_words([item if isinstance(item, str) else "" for _, item in items])
    for (path, item), spans in zip(items, found, strict=True):
        if spans:
            yield path
        elif not isinstance(item, str):
            yield from credentials_in(item, path)
