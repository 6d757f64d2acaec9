"""Checks the config of an account stack, which has `gpupools:account` and no cluster."""

from typing import Any

from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.specs.account import AccountSpec
from gpupools.core.specs.parsing import Problem, parse
from gpupools.core.stackfile.config import NAMESPACE, StackConfig
from gpupools.core.stackfile.sections import ACCOUNT, SECTIONS


def read_account(raw: Any) -> tuple[AccountSpec | None, list[Finding]]:
    """Parse the unvalidated keys of an account, and return its spec and its errors."""
    parsed = parse(AccountSpec, raw)
    return parsed.spec, [invalid(problem, (ACCOUNT,)) for problem in parsed.problems]


def account_stack_errors(config: StackConfig, *, default_provider: bool = True) -> list[Finding]:
    """Return the errors in an account stack's `gpupools:account`, and in what else it has or lacks."""
    apart = (
        f"cannot go with {NAMESPACE}:{ACCOUNT}, which serves all of the account's stacks and needs an "
        f"administrator. Move {NAMESPACE}:{ACCOUNT} to a stack of its own, such as Pulumi.account.yaml."
    )
    others = (name for name in config.sections if SECTIONS[name].creates and name != ACCOUNT)
    problems = [Problem((f"{NAMESPACE}:{name}",), apart) for name in others]
    if default_provider and not config.regions.get("alicloud"):
        fix = "Add alicloud:region: cn-hangzhou under config:."
        problems.append(Problem(("alicloud:region",), f"is required. {fix}"))
    return [*read_account(config.sections.get(ACCOUNT, {}))[1], *map(invalid, problems)]
