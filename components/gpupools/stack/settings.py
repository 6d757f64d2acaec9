"""The config sections that hold for a whole stack, whatever program declares it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.language_models import LanguageModels
from gpupools.core.catalog.machines import Catalog, cloud_of
from gpupools.core.catalog.quotes import QuotedCatalog, Quotes, merge_quotes
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.rules.registry import RuleRegistry
from gpupools.core.rules.run import View, judge
from gpupools.core.rules.waivers import waiver_problems
from gpupools.core.specs.parsing import Problem, parse
from gpupools.core.specs.policy import InstanceTypeSpec, PolicySpec, Waiver
from gpupools.core.stackfile.config import StackConfig
from gpupools.features.models.custom_models import read_models
from gpupools.stack.rules import RULES


@dataclass
class Settings:
    policy: PolicySpec = field(default_factory=PolicySpec.model_construct)
    instance_types: dict[str, Properties] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    root: Path | None = None
    quotes: Quotes = field(default_factory=dict)
    models: dict[str, Properties] = field(default_factory=dict)

    @classmethod
    def of(cls, config: StackConfig) -> "Settings":
        return cls(root=config.root).add(config.sections)

    def judge(
        self,
        facts: Facts,
        more: Iterable[Finding] = (),
        view: View = "stack",
        standing: Collection[Waiver] = (),
    ) -> list[Finding]:
        """By the built-in rules and the policy's own."""
        return judge(
            facts, self.rulebook, [*([] if view == "resource" else self.findings), *more], view, standing
        )

    @property
    def rulebook(self) -> RuleRegistry:
        return RuleRegistry(RULES, self.policy.rules, self.root)

    @property
    def catalog(self) -> Catalog:
        return QuotedCatalog(self.quotes, self.instance_types, LanguageModels(self.models))

    def add(self, sections: Mapping[str, Any]) -> "Settings":
        """Join in a `policy`, `instanceTypes` and `models`, from config or from a component's arguments."""
        if (given := sections.get("policy")) is not None:
            policy = parse(PolicySpec, given)
            self.findings += [invalid(problem, ("policy",)) for problem in policy.problems]
            self.policy = self.policy.joined(policy.spec) if policy.spec else self.policy
        self.quotes = merge_quotes(self.quotes, sections.get("quotes"))
        for name, entry in entries(sections, "instanceTypes", self.findings).items():
            self._add_type(name, entry)
        self.models, problems = read_models(entries(sections, "models", self.findings), self.models)
        self.findings += [invalid(problem, ("models",)) for problem in problems]
        return self

    def _add_type(self, written: str, entry: Any) -> None:
        parsed, name = parse(InstanceTypeSpec, entry), written.strip().lower()
        if parsed.spec:
            self.instance_types[name] = parsed.spec.model_dump(exclude_none=True)
        if not parsed.problems and not self.catalog.get(name, cloud_of(name)).described:
            parsed.problems.append(
                Problem((), "the catalog lacks this type. Give vcpu, memoryGib and gpuCount.")
            )
        self.findings += [invalid(problem, ("instanceTypes", written)) for problem in parsed.problems]

    def faults(self, config: StackConfig) -> list[Finding]:
        """What is wrong in these, and in the keys of the config that they came from."""
        book = self.rulebook
        return [
            *map(invalid, config.problems),
            *self.findings,
            *book.faults,
            *waiver_problems(self.policy, book),
        ]

    def as_sections(self) -> Properties:
        policy = self.policy.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return {"policy": policy, "instanceTypes": self.instance_types, "models": self.models}


def entries(sections: Mapping[str, Any], section: str, findings: list[Finding]) -> dict[str, Any]:
    """A section that maps names to things."""
    given = sections.get(section) or {}
    if isinstance(given, Mapping):
        return {str(name): {} if entry is None else entry for name, entry in given.items()}
    findings.append(
        invalid(Problem((section,), "must be a map by name, as in {name: {…}}, not a list or text."))
    )
    return {}


def secret_names(config: StackConfig, findings: list[Finding]) -> list[str]:
    return list(entries(config.sections, "secrets", findings))
