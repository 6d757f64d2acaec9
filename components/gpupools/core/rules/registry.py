"""The rules in force for one stack: the built-in ones, and the project's own."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gpupools.core.rules.custom import RuleFileError, rules_in_file
from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.rules.rule import Rule
from gpupools.core.specs.parsing import Problem


class RuleRegistry:
    """All the rules for one stack, by name: the built-in ones, and those in the project's rule files.

    `files` are relative to `root`, the project's folder. A file that cannot be loaded adds an error finding
    to `faults`, and raises nothing.
    """

    def __init__(
        self, built_in: Mapping[str, Rule], files: Iterable[str] = (), root: Path | None = None
    ) -> None:
        self.rules = dict(built_in)
        self.faults: list[Finding] = []  # One for each file that could not be loaded.
        for index, file in enumerate(files):
            try:
                self._add_file(file, root)
            except RuleFileError as error:
                self.faults.append(invalid(Problem(("policy", "rules", index), str(error))))

    def _add_file(self, file: str, root: Path | None) -> None:
        rules = {rule.name: rule for rule in rules_in_file(file, root)}
        if taken := [name for name in rules if name in self.rules]:
            raise RuleFileError(f"{file} defines {taken[0]}, which is another rule's name. Rename it.")
        self.rules |= rules
