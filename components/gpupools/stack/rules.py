"""The table of built-in rules. A new feature adds its row to `_MODULES`."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from gpupools.core.rules.rule import Rule, rules_in

# Every rule at the top level of these modules is built in. A package stands for all of its files.
_MODULES = (
    "features.pods.rules",
    "features.clusters.rules",
    "features.pools.rules",
    "features.cost.rules",
    "features.storage.rules",
    "features.queues.rules",
    "features.models.rules",
    "features.deployments.rules",
    "stack.hidden_config",
    "stack.workloads",
    "core.clouds.ack.edits",
    "core.rules.changes",
    "core.rules.waivers",
)


def _rules_under(name: str) -> Iterator[Rule]:
    module = import_module(name)
    yield from rules_in(module)
    for file in pkgutil.iter_modules(getattr(module, "__path__", [])):
        yield from _rules_under(f"{name}.{file.name}")


def _built_in() -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for rule in (rule for name in _MODULES for rule in _rules_under(f"gpupools.{name}")):
        if rules.setdefault(rule.name, rule) is not rule:
            raise ValueError(f"two built-in rules are named {rule.name}")
    return rules


RULES = _built_in()
