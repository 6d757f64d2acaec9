"""Keeps what may be a mistyped secret out of messages, which end up in CI logs and pull requests."""

import re

HIDDEN = "…"

_CREDENTIAL = re.compile(
    # Tokens that their issuers mark.
    r"\b(?:hf_|gh[opsu]_|github_pat_|glpat-|nvapi-|sk-)(?=[\w-]{0,80}[A-Za-z0-9]{10})[\w-]+"
    r"|\b(?:LTAI|AKIA|eyJ)[\w.-]{10,}"
    # The password of an address.
    r"|(?<=://)[^\s/]+(?=@(?!sha\d))|(?<=\w:)[^\s/@:]+(?=@(?!sha\d)\w)"
)
_NAMED_SECRET = re.compile(r"(token|secret|passw(?:or)?d|(?:api|access)[-_]?key)=[^\s'\"…]+", re.IGNORECASE)
_MIXED_CASE = re.compile(r"\b(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9]{16,}\b")
_ASSIGNMENT = re.compile(r"(\s*-{0,2}[A-Za-z_][\w./-]*(?:[=:]|\s))\s*\S.*", re.DOTALL | re.ASCII)


def _looks_random(word: str, least: int) -> bool:
    """Words, even in camelCase, seldom switch between letter cases and digits."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", word)
    return len(pieces) >= least and len(word) / len(pieces) < 3.5


def masked(text: str) -> str:
    """Any text, without what is plainly a credential. Ids and digests, being in one case, stay."""
    text = _NAMED_SECRET.sub(rf"\1={HIDDEN}", _CREDENTIAL.sub(HIDDEN, text))
    return _MIXED_CASE.sub(lambda run: HIDDEN if _looks_random(run[0], 8) else run[0], text)


def _without_password(text: str) -> str:
    """Hide all between a user's colon and the last @, since a password may hold any character."""
    before, _, host = re.sub(r"@sha\d+:\w*$", "", text).rpartition("@")
    user = re.match(r"(?:\w+://|(?!\w+://))[^:]*:", before)
    return f"{user[0]}{HIDDEN}@{host}" if user else text


def shown(value: object) -> str:
    """A refused value, for a message to repeat: short, and without a token or the right of a =."""
    text = re.sub(r"=.+", f"={HIDDEN}", masked(_without_password(str(value))[:200]), flags=re.DOTALL)
    return re.sub(r"[A-Za-z0-9+]{12,}", lambda run: HIDDEN if _looks_random(run[0], 5) else run[0], text)[:80]


def shown_key(key: str, *, is_suspect: bool = False) -> str:
    """YAML makes a key of NAME=value, NAME:value and a stray value. A suspect key shows only such a NAME."""
    namespace = "".join(re.findall(r"^(?:gpu[a-z]*|alicloud|huaweicloud):", key, re.IGNORECASE))
    name = key.removeprefix(namespace)
    if assignment := _ASSIGNMENT.fullmatch(name):
        return f"{namespace}{shown(assignment[1])}{HIDDEN}"
    return namespace + (HIDDEN if is_suspect else shown(name))


def is_like_a_password(key: str) -> bool:
    """Keys are words. A long run of letters with digits, or a symbol, is something else."""
    runs = re.findall(r"[A-Za-z0-9]{6,}", key)
    return any(not run.isalpha() for run in runs) or bool(re.search(r"[!@#$%^&*+?]", key))
