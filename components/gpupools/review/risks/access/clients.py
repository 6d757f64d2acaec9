"""Risks in changing which clients may reach a server, a port or storage."""

import re
from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties, at, items_at, known
from gpupools.core.clouds.exposure import reach_of
from gpupools.core.facts.exposure import EVERYONE, allowed_ranges, ports_of
from gpupools.core.facts.needs import containers_of
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import ACCESS_CHANGE, INEFFECTIVE_CHANGE
from gpupools.core.rules.rule import Found
from gpupools.review.before_after import Edit
from gpupools.review.risks.access.firewall import FirewallRule
from gpupools.review.risks.messages import risk_affecting, workload_names
from gpupools.review.risks.services import pods_behind
from gpupools.stack.notes import note_of

NAS_RULE = "alicloud:nas/accessRule:AccessRule"
_KEY_VARIABLE = re.compile(r"(?:VLLM_|SGLANG_)API_KEY|JUPYTER_TOKEN")


def _service_risks(edit: Edit) -> Iterator[Found]:
    old, new = edit.old.props, edit.new.props
    was, now = reach_of(old), reach_of(new)
    if not old or at(new, "spec", "type") != "LoadBalancer":
        return
    had, has = ({"anyone" if r == EVERYONE else r for r in allowed_ranges(props)} for props in (old, new))
    if was == "private" and now != "private":
        # `public-exposure` reports a port that opens to everyone.
        had = set() if now == "limited" else has
    gone = {"everyone else" if who == "anyone" else who for who in had - has}
    changes = ((has - had, "may now connect"), (gone, "may no longer connect"))
    clauses = [f"{listing(sorted(who))} {verb}" for who, verb in changes if who]
    if (was, now) == ("listed", "open"):
        clauses = ["anyone may now connect, as the load balancer loses its list"]
    added = [port for port in ports_of(new) if port not in ports_of(old)]
    if added and "private" not in (was, now):
        clauses.append(f"its clients on the internet gain port {listing(added)}")
    if clauses:
        yield risk_affecting(ACCESS_CHANGE, ", and ".join(clauses), pods_behind(edit.new))


def _has_api_key(container: object) -> bool:
    variables = [
        entry for entry in items_at(container, "env") if at(entry, "value") or at(entry, "valueFrom")
    ]
    if any(_KEY_VARIABLE.fullmatch(str(at(entry, "name"))) for entry in variables):
        return True
    words = [*items_at(container, "command"), *items_at(container, "args")]
    return any("--api-key" in str(word).replace("_", "-") for word in words)


def _asks_for_key(pod: Pod) -> bool:
    return any(map(_has_api_key, containers_of(pod.template)))


def _key_risks(edit: Edit) -> Iterator[Found]:
    old, new = edit.old.pods, edit.new.pods
    if new and any(map(_asks_for_key, old)) and not any(map(_asks_for_key, new)):
        yield ACCESS_CHANGE.found(
            "removes its key, so anyone who can connect may call it.", workload_names(new)
        )


def _firewall_risks(edit: Edit) -> Iterator[Found]:
    old, new = FirewallRule.of(edit.type, edit.old.props), FirewallRule.of(edit.type, edit.new.props)
    # Public rules are left to `public-exposure`. The rules that gpupools writes for `allowFrom` are left to
    # the finding about their Service, which names the ranges.
    is_public = (new and (new.admits_anyone or not new.is_known)) or (old and old.denies_anyone)
    if old != new and not is_public and not edit.is_ours:
        clauses = [f"{when} {rule}" for when, rule in (("no longer", old), ("now", new)) if rule]
        yield ACCESS_CHANGE.found(f"the rule {edit.step.resource.name} {', and '.join(clauses)}.")


def _nas_rule_risks(edit: Edit) -> Iterator[Found]:
    def client(rule: Properties) -> str | None:
        if not rule:
            return None
        source = rule.get("sourceCidrIp") or rule.get("ipv6SourceCidrIp")
        terms = f"({rule.get('rwAccessType', 'RDWR')}, {rule.get('userAccessType', 'no_squash')})"
        return f"{source if known(source) else 'a range that the plan does not show'} {terms}"

    old, new = client(edit.old.props), client(edit.new.props)
    clauses = [f"{who} may {when} mount it" for who, when in ((new, "now"), (old, "no longer")) if who]
    if old != new:
        yield ACCESS_CHANGE.found(f"{', and '.join(clauses)}.")


def _claim_risks(edit: Edit) -> Iterator[Found]:
    """Report each namespace that gains a PersistentVolumeClaim on storage, or was meant to lose its claim.

    gpupools keeps a claim as long as its storage exists. So removing a namespace from the storage's list
    revokes nothing, and is reported as an ineffective change.
    """
    name = edit.target.name
    if edit.kind == "PersistentVolumeClaim" and edit.operation == "create" and edit.is_ours:
        yield ACCESS_CHANGE.found(
            f"any pod of the namespace {edit.new.address.namespace} may now mount {name}."
        )
    had, has = (items_at(note_of(state.resource), "listed") for state in (edit.old, edit.new))
    unlisted = [namespace for namespace in had if namespace not in has] if edit.step.new else []
    for namespace in unlisted:
        steps = f"run `kubectl delete pvc {name} -n {namespace}`, and then `pulumi refresh`"
        yield INEFFECTIVE_CHANGE.found(
            f"{namespace} keeps its claim, as pods may mount it. To end that, {steps}."
        )


def risks(edit: Edit) -> Iterator[Found]:
    """Yield a warning when an edit changes which clients can reach a server, a port or storage."""
    if edit.operation == "same" or (edit.operation == "delete" and edit.step.was_retained):
        return
    yield from _key_risks(edit)
    yield from _firewall_risks(edit)
    if edit.kind == "Service":
        yield from _service_risks(edit)
    # Who may mount storage that is new, or that goes, is plain from the config, and needs no finding.
    is_our_storage = edit.target.section == "storage" and edit.is_ours
    if is_our_storage and not edit.parent_stays and not note_of(edit.step.new):
        return
    if edit.type == NAS_RULE:
        yield from _nas_rule_risks(edit)
    else:
        yield from _claim_risks(edit)
