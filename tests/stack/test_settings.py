"""A stack's settings keep their rules, and the names that cannot be waived are those of rules."""

from gpupools.core.rules.waivers import UNWAIVABLE
from gpupools.stack.rules import RULES
from gpupools.stack.settings import Settings
from support import NO_SPOT


def test_the_rules_are_kept_until_the_policy_changes(tmp_path):
    (tmp_path / "rules.py").write_text(NO_SPOT)
    settings = Settings(root=tmp_path)
    first = settings.rule_registry
    assert settings.add({"pool": "p"}).rule_registry is first
    assert "no-spot" not in first.rules
    assert "no-spot" in settings.add({"policy": {"rules": ["rules.py"]}}).rule_registry.rules


def test_every_name_that_cannot_be_waived_is_a_rules():
    assert set(UNWAIVABLE) <= RULES.keys()
