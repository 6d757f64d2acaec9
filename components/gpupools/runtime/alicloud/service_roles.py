"""Registers the service roles that an account lacks, and leaves alone every role that exists.

A role that this stack made stays declared, so that the next preview is empty. It is never updated, and a
destroy only drops it from the state: by then, any cluster in the account may depend on it.
"""

import json
from collections.abc import Collection
from itertools import count

import pulumi_alicloud as alicloud

from gpupools.core.catalog.service_roles import SERVICE_ROLES, ServiceRole
from gpupools.core.clouds.ram import service_trust_policy
from gpupools.runtime.component import Component
from gpupools.stack.previous_state import StoredResource

_ROLE = "alicloud:ram/role:Role"
_LINKED_ROLE = "alicloud:resourcemanager/serviceLinkedRole:ServiceLinkedRole"
_EDITABLE = ["assumeRolePolicyDocument", "description", "maxSessionDuration", "tags"]


def _register(owner: Component, name: str, role: ServiceRole) -> None:
    if role.is_linked:
        options = owner.child(retain_on_delete=True, ignore_changes=["description"])
        alicloud.resourcemanager.ServiceLinkedRole(name, service_name=role.service, opts=options)
        return
    made = alicloud.ram.Role(
        name,
        role_name=role.name,
        assume_role_policy_document=json.dumps(service_trust_policy(role.service)),
        opts=owner.child(retain_on_delete=True, ignore_changes=_EDITABLE),
    )
    alicloud.ram.RolePolicyAttachment(
        name,
        role_name=role.name,
        policy_name=role.policy,
        policy_type="System",
        opts=owner.child(retain_on_delete=True, depends_on=[made]),
    )


def register_service_roles(
    owner: Component, existing: Collection[str], stored: list[StoredResource]
) -> list[str]:
    """Register each role that is missing or that this stack made, and return their names.

    `existing` has the names of the account's roles, in lower case. `stored` is `owner`'s part of the state.
    """
    declared = []
    for role in SERVICE_ROLES:
        ours = [
            resource.name
            for resource in stored
            if (resource.type, resource.inputs.get("roleName")) == (_ROLE, role.name)
            or (resource.type, resource.inputs.get("serviceName")) == (_LINKED_ROLE, role.service)
        ]
        if role.name.lower() not in existing:
            # If the state still has a role that someone deleted, only a new name makes Pulumi create it.
            names = (f"{owner.resource_name}-{role.name}{f'-{n}' if n > 1 else ''}" for n in count(1))
            ours = [next(name for name in names if name not in ours)]
        if ours:
            _register(owner, ours[-1], role)
            declared.append(role.name)
    return declared
