"""Builds the pieces that messages share: suggested spellings, lists and counts."""

import difflib
import re
from collections.abc import Iterable

from gpupools.core.base.names import normalize_key
from gpupools.core.base.redaction import shown


def close_matches(word: str, choices: Iterable[str], *, most: int = 1, cutoff: float = 0.75) -> list[str]:
    """Return up to `most` of the choices that are spelt like `word`, the closest first.

    `cutoff` is the least similarity that counts, from 0 (anything) to 1 (identical).
    """
    return difflib.get_close_matches(word, choices, n=most, cutoff=cutoff)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """Return the choice that a word is probably a misspelling of, or None.

    Letter case, dashes and underscores do not count, and the same letters in another order match too.
    """
    by_normalized = {normalize_key(choice): choice for choice in choices}
    word, candidates = normalize_key(word)[:100], list(by_normalized)
    if word not in by_normalized and len(word) <= 6 and re.search(r"\d", word):
        # In a short model name every character counts: H20 is not L20, and in a catalog L40 is not L4. So
        # only an O typed for a 0 is forgiven. With five choices or fewer, any choice that has the same first
        # letter may match too.
        word = word[0] + word[1:].replace("o", "0")
        has_few = len(candidates) <= 5
        candidates = [key for key in candidates if key == word or (has_few and key[:1] == word[0])]
    anagrams = [key for key in candidates if sorted(key) == sorted(word)]
    matches = close_matches(word, candidates, cutoff=cutoff) or anagrams
    return by_normalized[matches[0]] if matches else None


def did_you_mean(*matches: str | None, otherwise: str = "") -> str:
    """Return "Did you mean a or b?" for the non-empty `matches`, or `otherwise` if there are none."""
    offered = " or ".join(filter(None, matches))
    return f"Did you mean {offered}?" if offered else otherwise


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return advice for an invalid `word`: "Did you mean …?" if a choice is close, else "Use one of: …".

    If there are no choices at all, the advice is "Remove it."
    """
    choices = list(choices)
    if match := nearest(word, choices):
        return did_you_mean(shown(match))
    return f"Use one of: {listing(map(shown, choices), 30)}." if choices else "Remove it."


def listing(names: Iterable[object], most: int = 8) -> str:
    """Return names joined by commas. Those beyond `most` are only counted, as in "a, b and 3 more"."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def count(amount: float, noun: str) -> str:
    """Return an amount with its noun in the singular or the plural, as in "2 GPUs"."""
    return f"{amount:g} {noun}{'' if amount == 1 else 's'}"


def printable(text: str) -> str:
    """Return text as one line, with no control character for a terminal or a CI log to act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]+", " ", text)
