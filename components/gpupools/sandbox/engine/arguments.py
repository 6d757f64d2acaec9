"""The few of Pulumi's arguments that the sandbox must understand."""

from collections.abc import Callable
from dataclasses import dataclass

# Those that take a value and can come before a command's own words.
_WITH_VALUE = (
    "-s",
    "--stack",
    "-C",
    "--cwd",
    "--color",
    "-v",
    "--verbose",
    "--config-file",
    "--secrets-provider",
)
# Newer engines' names → those that every engine knows.
_STACK_ACTIONS = {
    "new": "init",
    "create": "init",
    "setup": "init",
    "list": "ls",
    "remove": "rm",
    "delete": "rm",
}


@dataclass
class Arguments:
    words: list[str]

    def __post_init__(self) -> None:
        spread: list[str] = []
        for index, word in enumerate(self.words):
            if word == "--":
                spread += self.words[index:]
                break
            flag, equals, value = word.partition("=")
            if word[:2] in ("-s", "-C") and len(word) > 2:
                spread += [word[:2], word[2:].removeprefix("=")]
            else:
                spread += (
                    [flag, value]
                    if equals and flag in (*_WITH_VALUE, *PATH_FLAGS, "--policy-pack")
                    else [word]
                )
        self.words = spread
        if self.command[:1] == ["stack"] and (action := "".join(self.command[1:2])) in _STACK_ACTIONS:
            spread[self._command_positions[1]] = _STACK_ACTIONS[action]

    def _positions(self, flags: tuple[str, ...]) -> list[int]:
        end = self.words.index("--") if "--" in self.words else len(self.words)
        return [index + 1 for index, word in enumerate(self.words[: end - 1]) if word in flags]

    def value(self, *flags: str) -> str | None:
        return next((self.words[index] for index in reversed(self._positions(flags))), None)

    def take(self, *flags: str) -> str | None:
        """The flag's value, which is removed along with it."""
        value = self.value(*flags)
        for index in reversed(self._positions(flags)):
            del self.words[index - 1 : index + 1]
        return value

    def rewrite(self, flags: tuple[str, ...], change: Callable[[str], object]) -> None:
        for index in self._positions(flags):
            self.words[index] = str(change(self.words[index]))

    @property
    def _command_positions(self) -> list[int]:
        values = self._positions(_WITH_VALUE)
        return [i for i, word in enumerate(self.words) if i not in values and not word.startswith("-")]

    @property
    def command(self) -> list[str]:
        return [self.words[index] for index in self._command_positions]


PATH_FLAGS = (
    "--file",
    "--plan",
    "--save-plan",
    "--policy-pack-config",
    "--import-file",
    "--out",
    "--event-log",
)
