"""Checks that the account has the service roles that a stack's features need."""

from collections.abc import Iterator

from gpupools.core.catalog.service_roles import ServiceRole
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Likely, Rule, Unchecked
from gpupools.features.account.answers import Answers, Unanswered
from gpupools.features.account.needs import WHOLE_ACCOUNT, RoleNeed

MISSING_ROLE = Rule(
    "missing-role",
    severity="error",
    scope="cloud",
    why="With `checkAccount`: the account lacks a RAM role that ACK assumes for one of the stack's features",
    fix="Have an administrator apply a stack with `gpupools:account`",
)
_FIX = "Have an administrator run `pulumi up` on a stack whose config is gpupools:account: {}."


def _missing(needs: list[RoleNeed], existing: dict[str, str], *, certain: bool) -> Iterator[Found]:
    clauses = [
        f"{', '.join(names)} (for {need.feature})"
        for need in needs
        if need.is_certain == certain
        and (names := [role.name for role in need.roles if role.name.lower() not in existing])
    ]
    if clauses and certain:
        yield Found(WHOLE_ACCOUNT, f"the account lacks roles that ACK needs: {'; '.join(clauses)}. {_FIX}")
    elif clauses:
        yield Likely(
            WHOLE_ACCOUNT, f"the account lacks roles that ACK may need: {'; '.join(clauses)}. {_FIX}"
        )


def _faults_of(role: ServiceRole, trust_policy: str, account: Answers) -> Iterator[Found]:
    """Yield a warning if a role that exists differs from what ACK's console would have made.

    It is only a warning, since an administrator may have given the same rights in another way.
    """
    fix = "gpupools changes no role that exists, so correct it in the RAM console."
    if trust_policy and role.service not in trust_policy:
        yield Likely(WHOLE_ACCOUNT, f"the role {role.name} does not trust {role.service}. {fix}")
    if role.policy not in account.policies_of(role.name):
        yield Likely(WHOLE_ACCOUNT, f"the role {role.name} lacks the system policy {role.policy}. {fix}")


def missing_roles(needs: list[RoleNeed], account: Answers) -> Iterator[Finding]:
    """Yield one finding that names all the missing roles, and one for each role that is set up wrongly."""
    if not needs:
        return
    found: list[Found] = []
    try:
        existing = account.roles()
        found += [*_missing(needs, existing, certain=True), *_missing(needs, existing, certain=False)]
        for role in (role for need in needs for role in need.roles):
            if role.name.lower() in existing and not role.is_linked:
                found += _faults_of(role, existing[role.name.lower()], account)
    except Unanswered as reason:
        found.append(Unchecked(WHOLE_ACCOUNT, str(reason)))
    yield from map(MISSING_ROLE.finding, found)
