"""Imitates RAM's roles, policies and identity providers, and the settings of an OSS bucket."""

from collections.abc import Iterator

from gpupools.core.base.properties import Properties
from gpupools.sandbox.cloud.behaviour import ResourceType

ROLE = "alicloud:ram/role:Role"
POLICY = "alicloud:ram/policy:Policy"
ATTACHMENT = "alicloud:ram/rolePolicyAttachment:RolePolicyAttachment"
LINKED_ROLE = "alicloud:resourcemanager/serviceLinkedRole:ServiceLinkedRole"
OIDC_PROVIDER = "alicloud:ims/oidcProvider:OidcProvider"
_ARN = "acs:ram::1000000000000000"
_LINKED_NAMES = {"ess.aliyuncs.com": "AliyunServiceRoleForAutoScaling"}
_MOST_POLICY_BYTES = 6144


def role_name(resource_type: str, props: Properties) -> str | None:
    """Return the name of the role that a resource is, or None if it is not a role."""
    if resource_type == LINKED_ROLE:
        return _LINKED_NAMES.get(props["serviceName"], f"AliyunServiceRoleFor{props['serviceName']}")
    return props.get("roleName") or props.get("name") if resource_type == ROLE else None


def _role_read(key: str, record: Properties) -> Properties:
    name = role_name(record["type"], record["props"])
    names = {"roleName": name, **({"name": name} if record["type"] == ROLE else {})}
    return {**names, "arn": f"{_ARN}:role/{str(name).lower()}", "roleId": str(int(key[-12:], 16))}


def _role_refusals(props: Properties, *_: object) -> Iterator[str]:
    if len(role_name(ROLE, props) or "") > 64:
        yield "a role's name has at most 64 characters"
    if not 3600 <= props.get("maxSessionDuration", 3600) <= 43200:
        yield "maxSessionDuration must be from 3600 to 43200"


def _policy_read(_: str, record: Properties) -> Properties:
    name = record["props"].get("policyName") or record["props"].get("name")
    return {"name": name, "policyName": name, "type": "Custom", "attachmentCount": 0}


def _policy_refusals(props: Properties, *_: object) -> Iterator[str]:
    if len(props.get("policyDocument", "").encode()) > _MOST_POLICY_BYTES:
        yield f"a policy's document has at most {_MOST_POLICY_BYTES} bytes"


def _provider_read(_: str, record: Properties) -> Properties:
    return {"arn": f"{_ARN}:oidc-provider/{record['props']['oidcProviderName']}"}


TYPES = {
    ROLE: ResourceType("role-", refusals=_role_refusals, read_back=_role_read),
    LINKED_ROLE: ResourceType("role-", read_back=_role_read),
    POLICY: ResourceType(
        "policy-", unique=("policyName",), refusals=_policy_refusals, read_back=_policy_read
    ),
    ATTACHMENT: ResourceType("attachment-", unique=("roleName", "policyType", "policyName")),
    OIDC_PROVIDER: ResourceType("oidc-", unique=("oidcProviderName",), read_back=_provider_read),
    "alicloud:oss/bucketAcl:BucketAcl": ResourceType("acl-"),
    "alicloud:oss/bucketVersioning:BucketVersioning": ResourceType("versioning-"),
    "alicloud:oss/bucketPublicAccessBlock:BucketPublicAccessBlock": ResourceType("block-"),
}
