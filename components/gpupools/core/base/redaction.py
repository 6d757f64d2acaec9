"""Keeps what may be a mistyped secret out of messages, which end up in CI logs and pull requests."""

import re

from gpupools.core.base.tokens import (
    ACCESS_KEY_PREFIX,
    GITLAB_TOKEN,
    JWT_PREFIX,
    TOKEN_PREFIX,
    is_ordinary_name,
)

HIDDEN = "…"

_PREFIXED_TOKEN = re.compile(
    rf"\b{TOKEN_PREFIX}(?=[\w-]{{0,80}}[A-Za-z0-9]{{10}})[\w-]+"
    rf"|\b{GITLAB_TOKEN}"
    rf"|\b(?:{ACCESS_KEY_PREFIX}|{JWT_PREFIX})[A-Za-z0-9][\w.-]{{9,}}"
)
# The login before the @ of an address, with a scheme or without. An image's @sha256 digest does not match.
_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@(?!sha\d))|(?<=\w:)[^\s/@:]+(?=@(?!sha\d)\w)")
_NAMED_SECRET = re.compile(r"(token|secret|passw(?:or)?d|(?:api|access)[-_]?key)=[^\s'\"…]+", re.IGNORECASE)
_MIXED_CASE = re.compile(r"\b(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9]{16,}\b")
_ASSIGNMENT = re.compile(r"(\s*-{0,2}[A-Za-z_][\w./-]*(?:[=:]|\s))\s*\S.*", re.DOTALL | re.ASCII)


def _looks_random(word: str, least_pieces: int) -> bool:
    """Return whether a word switches between letter cases and digits more often than camelCase does."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", word)
    return len(pieces) >= least_pieces and len(word) / len(pieces) < 3.5


def masked(text: str) -> str:
    """Return the text with each obvious credential, such as a token or a URL's password, replaced by "…".

    Long random-looking words are hidden only if they mix letter cases, so resource ids and digests stay.
    """
    text = _LOGIN.sub(HIDDEN, text)
    text = _PREFIXED_TOKEN.sub(lambda found: found[0] if is_ordinary_name(found[0]) else HIDDEN, text)
    text = _NAMED_SECRET.sub(rf"\1={HIDDEN}", text)
    return _MIXED_CASE.sub(lambda run: HIDDEN if _looks_random(run[0], 8) else run[0], text)


def _without_password(text: str) -> str:
    """Return the text with the password of a user:password@host address replaced by "…".

    Everything from the colon to the last @ is hidden, since a password may hold any character.
    """
    before, _, host = re.sub(r"@sha\d+:\w*$", "", text).rpartition("@")
    user = re.match(r"(?:\w+://|(?!\w+://))[^:]*:", before)
    return f"{user[0]}{HIDDEN}@{host}" if user else text


def shown(value: object) -> str:
    """Return a user's value as text that is safe to quote in an error message.

    Passwords, tokens, random-looking words and whatever follows a = are replaced by "…", and the result is
    cut to 80 characters.
    """
    text = masked(_without_password(str(value))[:200])
    text = re.sub(r"=.+", f"={HIDDEN}", text, flags=re.DOTALL)
    text = re.sub(r"[A-Za-z0-9+]{12,}", lambda run: HIDDEN if _looks_random(run[0], 5) else run[0], text)
    return text[:80]


def shown_key(key: str, *, is_suspect: bool = False) -> str:
    """Return a config key as text that is safe to quote in an error message.

    YAML reads a mistyped NAME=value or NAME:value as one key, so only the NAME of such a key is shown. YAML
    also reads a stray value, which could be a password, as a key. Pass `is_suspect` if that may have
    happened: a key that has no NAME part is then hidden whole.
    """
    namespace = "".join(re.findall(r"^(?:gpu[a-z]*|alicloud|huaweicloud):", key, re.IGNORECASE))
    name = key.removeprefix(namespace)
    if assignment := _ASSIGNMENT.fullmatch(name):
        return f"{namespace}{shown(assignment[1])}{HIDDEN}"
    return namespace + (HIDDEN if is_suspect else shown(name))


def is_like_a_password(key: str) -> bool:
    """Return whether a config key looks like a password that was pasted in the wrong place.

    Real keys are words, so the signs are a symbol such as ! or $, or a run of six or more letters and digits
    that includes a digit.
    """
    runs = re.findall(r"[A-Za-z0-9]{6,}", key)
    return any(not run.isalpha() for run in runs) or bool(re.search(r"[!@#$%^&*+?]", key))
