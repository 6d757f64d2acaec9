"""Who gains or loses a way in: to a server, to a port, or to storage."""

import re
from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties, at, items_at, known
from gpupools.core.facts.exposure import EVERYONE, allowed_ranges, ports_of, reach_of
from gpupools.core.facts.needs import containers_of
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import ACCESS_CHANGE, INEFFECTIVE_CHANGE
from gpupools.review.before_after import Edit
from gpupools.review.risks.firewall import FirewallRule
from gpupools.review.risks.risk import Harm, names, risk_affecting
from gpupools.review.risks.servers import served_by
from gpupools.stack.notes import note_of

NAS_RULE = "alicloud:nas/accessRule:AccessRule"
_KEY_VARIABLE = re.compile(r"(?:VLLM_|SGLANG_)API_KEY|JUPYTER_TOKEN")


def _service_harms(edit: Edit) -> Iterator[Harm]:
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
    said = [f"{listing(sorted(who))} {verb}" for who, verb in changes if who]
    if (was, now) == ("listed", "open"):
        said = ["anyone may now connect, as the load balancer loses its list"]
    if "private" not in (was, now) and (
        added := [port for port in ports_of(new) if port not in ports_of(old)]
    ):
        said.append(f"its clients on the internet gain port {listing(added)}")
    if said:
        yield risk_affecting(ACCESS_CHANGE, ", and ".join(said), served_by(edit.new))


def _asks_for_key(pod: Pod) -> bool:
    def has_key(container: object) -> bool:
        variables = [
            at(v, "name") for v in items_at(container, "env") if at(v, "value") or at(v, "valueFrom")
        ]
        words = [
            str(word).replace("_", "-") for key in ("command", "args") for word in items_at(container, key)
        ]
        return any(_KEY_VARIABLE.fullmatch(str(name)) for name in variables) or any(
            "--api-key" in w for w in words
        )

    return any(map(has_key, containers_of(pod.template)))


def _key_harms(edit: Edit) -> Iterator[Harm]:
    old, new = edit.old.pods, edit.new.pods
    if new and any(map(_asks_for_key, old)) and not any(map(_asks_for_key, new)):
        yield Harm(ACCESS_CHANGE, "removes its key, so anyone who can connect may call it.", names(new))


def _firewall_harms(edit: Edit) -> Iterator[Harm]:
    old, new = FirewallRule.of(edit.type, edit.old.props), FirewallRule.of(edit.type, edit.new.props)
    # `public-exposure` reports these, and a Service's own finding names the ranges of `allowFrom`.
    is_public = (new and (new.admits_anyone or not new.is_known)) or (old and old.denies_anyone)
    if old != new and not is_public and not edit.is_ours:
        said = [f"{when} {rule}" for when, rule in (("no longer", old), ("now", new)) if rule]
        yield Harm(ACCESS_CHANGE, f"the rule {edit.step.resource.name} {', and '.join(said)}.")


def _mount_harms(edit: Edit) -> Iterator[Harm]:
    def client(rule: Properties) -> str | None:
        source = rule.get("sourceCidrIp") or rule.get("ipv6SourceCidrIp")
        terms = f"({rule.get('rwAccessType', 'RDWR')}, {rule.get('userAccessType', 'no_squash')})"
        return (
            f"{source if known(source) else 'a range that the plan does not show'} {terms}" if rule else None
        )

    old, new = client(edit.old.props), client(edit.new.props)
    said = [f"{who} may {when} mount it" for who, when in ((new, "now"), (old, "no longer")) if who]
    if old != new:
        yield Harm(ACCESS_CHANGE, f"{', and '.join(said)}.")


def _claim_harms(edit: Edit) -> Iterator[Harm]:
    """A claim stays while its storage does, so taking a namespace off the list takes nothing away."""
    name = edit.subject[1]
    if edit.kind == "PersistentVolumeClaim" and edit.operation == "create" and edit.is_ours:
        yield Harm(ACCESS_CHANGE, f"any pod of the namespace {edit.new.address[0]} may now mount {name}.")
    had, has = (items_at(note_of(state.resource), "listed") for state in (edit.old, edit.new))
    for namespace in (namespace for namespace in had if namespace not in has and edit.step.new):
        steps = f"run `kubectl delete pvc {name} -n {namespace}`, and then `pulumi refresh`"
        yield Harm(
            INEFFECTIVE_CHANGE, f"{namespace} keeps its claim, as pods may mount it. To end that, {steps}."
        )


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.operation == "same" or (edit.operation == "delete" and edit.step.was_retained):
        return
    yield from _key_harms(edit)
    yield from _firewall_harms(edit)
    if edit.kind == "Service":
        yield from _service_harms(edit)
    # Storage that is new, or that goes, is just as its keys say.
    if edit.subject[0] == "storage" and edit.is_ours and not edit.parent_stays and not note_of(edit.step.new):
        return
    yield from _mount_harms(edit) if edit.type == NAS_RULE else _claim_harms(edit)
