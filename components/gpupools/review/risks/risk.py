"""One thing that a reviewer should know about an edit."""

from collections.abc import Iterable
from dataclasses import dataclass

from gpupools.core.base.messages import listing
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import UNJUDGED_CHANGE
from gpupools.core.rules.rule import Rule


@dataclass(frozen=True)
class Harm:
    rule: Rule | None  # None makes it a note, which is no finding.
    message: str
    hits: tuple[str, ...] = ()
    is_unchecked: bool = False


def note(message: str) -> Harm:
    return Harm(None, message)


def unjudged(message: str) -> Harm:
    return Harm(UNJUDGED_CHANGE, message, is_unchecked=True)


def names(pods: Iterable[Pod]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pod.name for pod in pods))


def risk_affecting(rule: Rule, what: str, pods: Iterable[Pod], advice: str = "") -> Harm:
    """`what` is a sentence without its full stop."""
    hits = names(pods)
    which = f", which hits {listing(hits)}" if hits else ""
    return Harm(rule, f"{what}{which}. {advice}".strip(), hits)


def because(causes: list[str]) -> str:
    return f", because of {listing(causes)}" if causes else ""


def if_meant(target: str) -> str:
    return f"If it is meant, waive destructive-change for {target}."
