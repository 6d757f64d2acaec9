"""Reads the few of Pulumi's arguments that the sandbox must understand."""

from collections.abc import Callable
from dataclasses import dataclass

# The flags that take a value and can come before a command's own words.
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
# Maps newer engines' names for the actions of `pulumi stack` to the names that every engine knows.
_STACK_ACTIONS = {
    "new": "init",
    "create": "init",
    "setup": "init",
    "list": "ls",
    "remove": "rm",
    "delete": "rm",
}
# The flags that name a file, whose path must still hold when the engine runs in the project's copy.
PATH_FLAGS = (
    "--file",
    "--plan",
    "--save-plan",
    "--policy-pack-config",
    "--import-file",
    "--out",
    "--event-log",
)


def _split(word: str) -> list[str]:
    """Split a word such as `-sdev` or `--stack=dev` into [flag, value], if the sandbox reads that flag.

    Any other word comes back as a list of one.
    """
    if word[:2] in ("-s", "-C") and len(word) > 2:
        return [word[:2], word[2:].removeprefix("=")]
    flag, equals, value = word.partition("=")
    return [flag, value] if equals and flag in (*_WITH_VALUE, *PATH_FLAGS, "--policy-pack") else [word]


@dataclass
class Arguments:
    """A `pulumi` command line. Each flag that the sandbox reads is split from its value."""

    words: list[str]

    def __post_init__(self) -> None:
        end = self._end_of_flags
        self.words = [part for word in self.words[:end] for part in _split(word)] + self.words[end:]
        if self.command[:1] == ["stack"] and (action := "".join(self.command[1:2])) in _STACK_ACTIONS:
            self.words[self._command_positions[1]] = _STACK_ACTIONS[action]

    @property
    def _end_of_flags(self) -> int:
        return self.words.index("--") if "--" in self.words else len(self.words)

    def _positions(self, flags: tuple[str, ...]) -> list[int]:
        """Return the indexes in `words` of the values given for `flags`. Words after `--` are ignored."""
        end = self._end_of_flags
        return [index + 1 for index, word in enumerate(self.words[: end - 1]) if word in flags]

    def value(self, *flags: str) -> str | None:
        """Return the last value that the command line gives for any of `flags`, or None."""
        return next((self.words[index] for index in reversed(self._positions(flags))), None)

    def take(self, *flags: str) -> str | None:
        """Remove `flags` and their values from the command line, and return the last value, or None."""
        value = self.value(*flags)
        for index in reversed(self._positions(flags)):
            del self.words[index - 1 : index + 1]
        return value

    def rewrite(self, flags: tuple[str, ...], change: Callable[[str], object]) -> None:
        """Replace each value that the command line gives for `flags` with `change(value)`."""
        for index in self._positions(flags):
            self.words[index] = str(change(self.words[index]))

    @property
    def _command_positions(self) -> list[int]:
        values = self._positions(_WITH_VALUE)
        return [i for i, word in enumerate(self.words) if i not in values and not word.startswith("-")]

    @property
    def command(self) -> list[str]:
        """Return the words that are not flags or known flags' values, such as ["stack", "init", "dev"]."""
        return [self.words[index] for index in self._command_positions]
