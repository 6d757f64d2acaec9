"""Risks in changing who holds which rights: through grants, roles, RAM policies and service accounts."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, items_at, known
from gpupools.core.clouds.ack.access import why_refused
from gpupools.core.rules.changes import ACCESS_CHANGE, REFUSED_CHANGE
from gpupools.core.rules.rule import Found
from gpupools.features.pods.manifests import ROLE_NAME
from gpupools.review.before_after import Edit, ResourceState
from gpupools.review.risks.account import is_of_account

GRANT = "alicloud:cs/kubernetesPermission:KubernetesPermission"
RAM_POLICY = "alicloud:ram/policy:Policy"
_BINDINGS = ("RoleBinding", "ClusterRoleBinding")
_ROLES = ("Role", "ClusterRole")
_UNKNOWN_RIGHTS = "rights that the plan does not show"
# Maps each holder to their rights, both in the words of a message.
Rights = dict[str, set[str]]


def _of_grant(edit: Edit, state: ResourceState) -> Rights:
    def right(permission: object) -> str:
        role, scope, namespace = (at(permission, key) for key in ("roleName", "roleType", "namespace"))
        if not known([role, scope, namespace]):
            return _UNKNOWN_RIGHTS
        places = {
            "namespace": f"in the namespace {namespace}",
            "all-clusters": "on every cluster of the account",
        }
        return f"{role} {places.get(str(scope), 'on the whole cluster')}"

    assert state.resource
    uid, permissions = str(state.props.get("uid")), items_at(state.props, "permissions")
    principal = "role" if any(at(permission, "isRamRole") is True for permission in permissions) else "user"
    notes = (each.stack.graph.note(each.resource) for each in (edit.new, edit.old) if each.resource)
    name = next(filter(None, (at(note, "grants", uid) for note in notes)), state.resource.name)
    return {f"{name} (the RAM {principal} {uid})" if known(uid) else str(name): set(map(right, permissions))}


def _of_binding(edit: Edit, binding: ResourceState) -> Rights:
    role = at(binding.props, "roleRef", "name")
    where = (
        f"in the namespace {binding.address.namespace}"
        if edit.kind == "RoleBinding"
        else "on the whole cluster"
    )
    right = f"{role} {where}" if known(role) else _UNKNOWN_RIGHTS
    subjects = [(at(subject, "kind"), at(subject, "name")) for subject in items_at(binding.props, "subjects")]
    return {f"the {kind} {name}" if known([kind, name]) else "someone": {right} for kind, name in subjects}


def _of_role(edit: Edit, role: ResourceState) -> Rights:
    def words(rule: object, *keys: str) -> str:
        return "/".join(str(word) for key in keys for word in items_at(rule, key))

    rights = {
        f"{words(rule, 'verbs')} on {words(rule, 'resources', 'resourceNames', 'nonResourceURLs')}"
        f" ({words(rule, 'apiGroups') or 'core'})"
        if known(rule)
        else _UNKNOWN_RIGHTS
        for rule in items_at(role.props, "rules")
    }
    return {f"whoever has the {edit.kind} {edit.step.resource.name}": rights}


def _of_our_policy(edit: Edit, policy: ResourceState) -> Rights:
    """Return the rights, as "ACTION on RESOURCE", in a RAM policy that gpupools writes.

    That is for an OSS bucket or a GitHub login, and has only Allow statements, so `Effect` is not read.
    """
    rights = {_UNKNOWN_RIGHTS}
    with suppress(TypeError, ValueError, RecursionError):
        rights = {
            f"{action} on {resource}"
            for statement in items_at(json.loads(policy.props.get("policyDocument") or ""), "Statement")
            for action in items_at(statement, "Action")
            for resource in items_at(statement, "Resource")
        }
    if is_of_account(edit):
        return {f"whoever has the policy {policy.props.get('policyName')}": rights}
    return {f"whatever mounts {edit.target.name}": rights}


def _of_service_account(edit: Edit, account: ResourceState) -> Rights:
    role = at(account.props, "metadata", "annotations", ROLE_NAME)
    return {edit.target.name: {f"the RAM role {role}" if known(role) else _UNKNOWN_RIGHTS} if role else set()}


def _of_workload(edit: Edit, workload: ResourceState) -> Rights:
    accounts = {
        str(at(pod.template, "spec", "serviceAccountName", default="default")) for pod in workload.pods
    }
    # The account that a `ramRole` brings has the workload's name, and a finding of its own.
    others = accounts - {"default", *([edit.target.name] if edit.is_ours else [])}
    return {edit.target.name: {f"the rights of the service account {name}" for name in others if known(name)}}


def _reader(edit: Edit) -> Callable[[Edit, ResourceState], Rights] | None:
    """Return the `_of_*` function that reads which rights the edited resource grants, and to whom.

    Return None for a resource whose rights are not compared.
    """
    if edit.type == GRANT:
        return _of_grant
    if edit.type == RAM_POLICY and edit.is_ours and edit.parent_stays:
        # A login's policy comes and goes with its role, which has a finding of its own.
        return None if is_of_account(edit) and edit.operation != "update" else _of_our_policy
    if edit.old.pods and edit.new.pods:
        return _of_workload
    by_kind = {**dict.fromkeys(_BINDINGS, _of_binding), **dict.fromkeys(_ROLES, _of_role)}
    return _of_service_account if edit.kind == "ServiceAccount" else by_kind.get(edit.kind)


def risks(edit: Edit) -> Iterator[Found]:
    """Yield a warning for each user, role, service account or workload that gains or loses rights.

    Yield an error for a grant that ACK refuses.
    """
    if edit.type == GRANT and edit.operation != "same":
        reasons = dict.fromkeys(map(why_refused, items_at(edit.new.props, "permissions")))
        for reason in filter(None, reasons):
            yield REFUSED_CHANGE.found(f"{reason}. Give another roleName, or roleType: cluster.")
    read = _reader(edit)
    if read is None or edit.operation == "same" or edit.goes_with_cluster:
        return
    if edit.operation == "delete" and edit.step.was_retained:
        return
    old, new = (read(edit, state) if state.resource else {} for state in (edit.old, edit.new))
    for who in sorted({*old, *new}):
        had, has = old.get(who, set()), new.get(who, set())
        changes = (("gains", has - had), ("loses", had - has))
        if clauses := [f"{verb} {listing(sorted(rights))}" for verb, rights in changes if rights]:
            yield ACCESS_CHANGE.found(f"{who} {', and '.join(clauses)}.")
        elif _UNKNOWN_RIGHTS in has:
            yield ACCESS_CHANGE.unchecked(f"{who} has {_UNKNOWN_RIGHTS}.")
