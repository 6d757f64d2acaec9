"""Moves the credentials that a workload's author wrote in clear from its manifest to its Secret.

Each credential is replaced by `$(NAME)`, where NAME is an environment variable that reads the Secret. The
kubelet expands that before the container starts, so a program or a shell still gets the original text.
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
# The pieces that never move to the Secret: a $(VARIABLE), which is expanded only where it stands, and an
# unclosed $(, which the bracket of an inserted $(NAME) would close.
_STAYS = re.compile(r"\$\((?:[-\w.]*\)|[^)]*)")


@dataclass
class Credentials:
    """Holds the credentials found in a workload's `env`, `command` and `args`, and the rewritten texts.

    In a rewritten text, a `$(NAME)` reference to the workload's Secret stands in place of each credential.
    """

    env: dict[str, str] = field(default_factory=dict)  # Rewritten values that had a credential inside.
    words: list[Any] = field(default_factory=list)  # The command, then the arguments.
    secret_data: dict[str, str] = field(default_factory=dict)  # Variable name → credential.
    keys: list[str] = field(default_factory=list)  # The config keys that held a credential.

    def _take(self, key: str, text: str, spans: Sequence[Span]) -> str:
        """Move the credentials in `text` to `secret_data`, and return the text with `$(NAME)` in their place.

        `spans` are the credentials' start and end offsets. `key` is the config key that the text came from,
        such as `args`.
        """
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
        """Find the credentials in a spec's `env`, `command` and `args`, and return them separated out."""
        found = cls(words=[*spec.command, *spec.args])
        # A null or empty `env` in the overrides removes all variables, so $(NAME) would not be expanded.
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
