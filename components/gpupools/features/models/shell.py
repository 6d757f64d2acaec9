"""Reads the commands that a container runs, as lists of words. A word that cannot be known is UNKNOWN."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from pathlib import PurePosixPath

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.facts.credentials import CREDENTIAL_VARIABLE

_SHELLS = ("sh", "bash", "dash", "ash", "zsh")
_SEPARATORS = ";&|()<>\n"
_VARIABLE = re.compile(r"\$(\w+|[@*])|\$\{(\w+|[@*])(?::?[-=]([^{}]*)|(\W[^{}]*))?\}")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_MOST_CHARACTERS = 100_000


def _text(value: object) -> str:
    return str(value) if isinstance(value, str | int | float) else UNKNOWN


def _expanded(text: str, env: Mapping[str, str]) -> str:
    """Return `text` with Kubernetes' $(NAME) references filled in from `env`. Unset names stay as written."""
    expanded = re.sub(
        r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text
    )
    return expanded if len(expanded) < _MOST_CHARACTERS else UNKNOWN


def env_of(container: Properties) -> dict[str, str]:
    """Return a container's environment variables by name, with UNKNOWN for a value set by `valueFrom`.

    A variable that gpupools made for a credential gets the placeholder "credential" instead.
    """
    env: dict[str, str] = {}
    for entry in items_at(container, "env"):
        name = _text(at(entry, "name"))
        # A variable that gpupools made for a credential cannot bring further flags.
        hidden = "credential" if name.startswith(CREDENTIAL_VARIABLE) else UNKNOWN
        value = hidden if at(entry, "valueFrom") else _text(at(entry, "value", default=""))
        env[name] = _expanded(value, env)
    return env


def _split(script: str) -> list[list[str]]:
    """Split a shell script into commands, and each command into words."""
    # Drop comments, and join continued lines.
    script = re.sub(r"(?m)(^|\s)#.*", r"\1", script)
    script = re.sub(r"\\\r?\n", "", script)
    # The output of a command, or the result of arithmetic, cannot be known.
    script = re.sub(r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`", UNKNOWN, script)
    # The 2 of 2>&1 is no argument.
    script = re.sub(r"\s\d(?=[<>])", " ", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        return [[UNKNOWN]]
    runs = groupby(words, key=lambda word: bool(word) and not word.strip(_SEPARATORS))
    return [list(run) for is_separator, run in runs if not is_separator]


def _substituted(word: str, variables: Mapping[str, str], defaults_hold: bool) -> str:
    """Substitute shell variables in a word.

    `defaults_hold` says that a variable which is not in `variables` is surely unset, so that the default of
    ${NAME:-default} applies.
    """

    def value(found: re.Match[str]) -> str:
        name, default, operation = found[1] or found[2], found[3], found[4]
        if operation is not None:
            return UNKNOWN
        if default is not None and not variables.get(name):
            is_sure = defaults_hold and "$" not in default
            return default if is_sure else UNKNOWN
        return variables.get(name, UNKNOWN)

    text = _VARIABLE.sub(value, word)
    return text if len(text) < _MOST_CHARACTERS else UNKNOWN


def _script_commands(script: str, variables: dict[str, str], defaults_hold: bool) -> list[list[str]]:
    """Return a script's commands with their variables substituted, following its assignments in order."""
    commands = _split(script)
    assignments = (_ASSIGNMENT.fullmatch(word) for words in commands for word in words)
    times = Counter(found[1] for found in assignments if found)
    has_branches = any(words[0] in ("if", "case", "for", "while", "[", "[[", "test") for words in commands)
    result = []
    for words in commands:
        command: list[str] = []
        for word in words:
            text = _substituted(word, variables, defaults_hold)
            if found := _ASSIGNMENT.fullmatch(text):
                # Which of several assignments holds depends on branches that are not followed here.
                is_sure = (
                    times[found[1]] == 1 and not (has_branches and found[1] in variables) and not found[2]
                )
                variables[found[1]] = found[3] if is_sure else UNKNOWN
            command += text.split() if _VARIABLE.fullmatch(word) else [text.strip()]
        result.append(command)
    return [command for command in result if command]


def commands_of(container: Properties) -> list[list[str]]:
    """Return the commands that a container runs, each as a list of words.

    For `sh -c SCRIPT` they are the script's commands. Otherwise there is one: `command` followed by `args`.
    """
    env = env_of(container)
    raw = (*items_at(container, "command"), *items_at(container, "args"))
    words = [_expanded(_text(word), env) for word in raw]
    shell = next(
        (index for index, word in enumerate(words) if PurePosixPath(word).name in _SHELLS), len(words)
    )
    flags = (index for index in range(shell, len(words) - 1) if re.fullmatch(r"-[a-z]*c[a-z]*", words[index]))
    if (flag := next(flags, None)) is None:
        return [[re.sub(r"\$\(\w+\)", UNKNOWN, word) for word in words]]
    script, *rest = words[flag + 1 :]
    if script == "--" and rest:
        script, *rest = rest
    numbered = {str(index): word for index, word in enumerate(rest)}
    variables = {**env, **numbered, **dict.fromkeys("@*", " ".join(rest[1:]))}
    return _script_commands(script, variables, defaults_hold=not (container.get("envFrom") or UNKNOWN in env))
