"""Pieces of messages."""

import difflib
import re
from collections.abc import Iterable

from gpupools.core.base.names import normalize_key
from gpupools.core.base.redaction import shown


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The choice that the word is a slip for, if there is one."""
    by_folded, word = {normalize_key(choice): choice for choice in choices}, normalize_key(word)[:100]
    if word not in by_folded and len(word) <= 6 and re.search(r"\d", word):
        # H20 and L20 are different things, and in a catalog so are L40 and L4.
        word = word[0] + word[1:].replace("o", "0")
        akin = [key for key in by_folded if key == word or (key[:1] == word[0] and len(by_folded) <= 5)]
        by_folded = {key: by_folded[key] for key in akin}
    shuffled = [choice for choice in by_folded if sorted(choice) == sorted(word)]
    close = difflib.get_close_matches(word, by_folded, n=1, cutoff=cutoff) or shuffled
    return by_folded[close[0]] if close else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or else the choices."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f"Did you mean {shown(match)}?"
    return f"Use one of: {listing(map(shown, choices), 30)}." if choices else "Remove it."


def listing(names: Iterable[object], most: int = 8) -> str:
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def count(amount: float, noun: str) -> str:
    return f"{amount:g} {noun}{'' if amount == 1 else 's'}"


def printable(text: str) -> str:
    """One line, with no control character for a terminal or a CI log to act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]+", " ", text)
