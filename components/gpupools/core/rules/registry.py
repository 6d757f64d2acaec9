"""The rules in force: the built-in ones, and a project's own."""

import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from gpupools.core.rules.custom import RuleFileError, guarded, rules_in_file
from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.rules.rule import Rule, rules_in
from gpupools.core.specs.parsing import Problem


def _built_in() -> Iterator[Rule]:
    features = pkgutil.walk_packages(import_module("gpupools.features").__path__, "gpupools.features.")
    names = [module.name for module in features if ".rules" in module.name]
    for name in [*names, "gpupools.core.rules.changes", "gpupools.core.rules.reported"]:
        yield from rules_in(import_module(name))


RULES = {rule.name: rule for rule in _built_in()}


@dataclass
class RuleRegistry:
    rules: dict[str, Rule] = field(default_factory=lambda: dict(RULES))
    faults: list[Finding] = field(default_factory=list)  # Files that could not be loaded.

    @classmethod
    def with_files(cls, files: Iterable[str], root: Path | None) -> "RuleRegistry":
        """`root` is the project's folder."""
        book = cls()
        for index, file in enumerate(files):
            try:
                book._add(file, rules_in_file(file, root))
            except RuleFileError as error:
                book.faults.append(invalid(Problem(("policy", "rules", index), str(error))))
        return book

    def _add(self, file: str, rules: list[Rule]) -> None:
        if taken := [rule.name for rule in rules if rule.name in self.rules]:
            raise RuleFileError(f"{file} defines {taken[0]}, which is another rule's name. Rename it.")
        self.rules |= {rule.name: guarded(rule, file) for rule in rules}
