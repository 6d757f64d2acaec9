"""Moves the credentials that a workload's author wrote in clear from its manifest to its Secret.

Each is replaced by $(NAME) of a variable that reads the Secret. The kubelet expands that before the
container starts, so a program or a shell gets the very text that it would have got.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from gpupools.core.base.credentials import Span, spans_in, spans_in_words
from gpupools.core.facts.credentials import CREDENTIAL_VARIABLE
from gpupools.core.scheduling.overrides import overridden_containers
from gpupools.core.specs.pod import PodSpec

# As the kubelet reads a text: all up to the bracket after $( is one name, and $ goes with what follows it.
_PIECE = re.compile(r"\$\([^)]*\)?|\$.?|.", re.DOTALL)
# A variable must stay where it is expanded, and the bracket of ours would close an open one.
_STAYS = re.compile(r"\$\((?:[-\w.]*\)|[^)]*)")


@dataclass
class Credentials:
    """Holds a workload's credentials, and its variables, command and arguments without them."""

    env: dict[str, str] = field(default_factory=dict)  # The variables that had one inside a longer text.
    words: list[Any] = field(default_factory=list)  # The command, then the arguments.
    secret_data: dict[str, str] = field(default_factory=dict)  # By the variable that reads each.
    keys: list[str] = field(default_factory=list)  # The workload's keys that had one.

    def _take(self, key: str, text: str, spans: Sequence[Span]) -> str:
        """Move these spans of a text to the Secret, and return the text with variables in their place."""
        is_secret = bytearray(len(text))
        for start, end in spans:
            is_secret[start:end] = b"\1" * (end - start)

        def moves(piece: re.Match[str]) -> bool:
            return any(is_secret[piece.start() : piece.end()]) and not _STAYS.fullmatch(piece[0])

        parts = []
        for is_moved, run in groupby(_PIECE.finditer(text), key=moves):
            pieces = [piece[0] for piece in run]
            if is_moved:
                variable = f"{CREDENTIAL_VARIABLE}{len(self.secret_data)}"
                self._keep(key, variable, "".join("$" if piece == "$$" else piece for piece in pieces))
                pieces = [f"$({variable})"]
            parts += pieces
        return "".join(parts)

    def _keep(self, key: str, variable: str, value: str) -> None:
        self.secret_data[variable] = value
        if key not in self.keys:
            self.keys.append(key)

    @classmethod
    def of(cls, spec: PodSpec) -> "Credentials":
        """Return a spec's credentials, separated from the variables and words that held them."""
        found = cls(words=[*spec.command, *spec.args])
        # A null or an empty list there removes our variables, and nothing would expand them.
        if not all(main.get("env", True) for main in overridden_containers(spec)):
            return found
        for name, entry in sorted(spec.env.items()):
            if not (isinstance(text := entry.value, str) and (spans := spans_in(text, name))):
                continue
            if (0, len(text)) in spans and "$(" not in text:
                found._keep(f"env.{name}", name, text.replace("$$", "$"))
            else:
                found.env[name] = found._take(f"env.{name}", text, spans)
        texts = [word if isinstance(word, str) else "" for word in found.words]
        for index, spans in enumerate(spans_in_words(texts)):
            if spans:
                key = "command" if index < len(spec.command) else "args"
                found.words[index] = found._take(key, texts[index], spans)
        return found
