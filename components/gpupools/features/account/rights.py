"""Writes the RAM policies of the roles that preview and deploy a stack.

The actions are the API calls that the provider's source makes for the resources and look-ups of gpupools.
No cloud has confirmed that they suffice.
"""

from collections.abc import Mapping

from gpupools.core.base.properties import Properties
from gpupools.core.clouds.ram import policy_of

_READ = {
    "cs": (
        "DescribeClusterDetail DescribeClusterUserKubeconfig DescribeClustersForRegion "
        "DescribeKubernetesVersionMetadata DescribeClusterResources CheckControlPlaneLogEnable "
        "GetClusterAuditProject DescribeClusterNodePools DescribeClusterNodePoolDetail "
        "GetClusterAddonInstance DescribeAddon DescribeUserPermission GetUserPermissions GetClusters"
    ),
    "vpc": (
        "DescribeVpcAttribute DescribeRouteTableList DescribeVSwitchAttributes DescribeVSwitches "
        "DescribeNatGateways DescribeSnatTableEntries DescribeEipAddresses "
        "DescribeHighDefinitionMonitorLogAttribute ListTagResources ListEnhanhcedNatGatewayAvailableZones"
    ),
    "ecs": (
        "DescribeAvailableResource DescribeInstanceTypes DescribeInstances DescribeSecurityGroups "
        "DescribeSecurityGroupAttribute"
    ),
    "nas": (
        "DescribeFileSystems DescribeMountTargets DescribeAccessGroups DescribeAccessRules "
        "GetRecycleBinAttribute DescribeNfsAcl ListTagResources DescribeZones"
    ),
    "ram": "ListRoles GetRole GetPolicy ListPoliciesForRole ListTagResources",
    "slb": "DescribeAccessControlListAttribute ListTagResources",
    "nlb": "DescribeZones",
    "cr": "GetInstanceVpcEndpoint",
    "quotas": "ListProductQuotas",
    "bss": "GetPayAsYouGoPrice",
}
_WRITE = {
    "cs": (
        "CreateCluster ModifyCluster ModifyClusterTags UpgradeCluster DeleteCluster DescribeTaskInfo "
        "CancelTask CreateClusterNodePool ModifyClusterNodePool ModifyNodePoolNodeConfig "
        "UpgradeClusterNodepool DeleteClusterNodepool CreateAutoscalingConfig InstallClusterAddons "
        "ModifyClusterAddon UnInstallClusterAddons DescribeClusterAddonsUpgradeStatus "
        "DescribeClusterAddonsVersion UpdateUserPermissions GrantPermission UpdateKMSEncryption"
    ),
    "vpc": (
        "CreateVpc DeleteVpc ModifyVpcAttribute CreateVSwitch DeleteVSwitch ModifyVSwitchAttribute "
        "CreateNatGateway DeleteNatGateway ModifyNatGatewayAttribute CreateSnatEntry ModifySnatEntry "
        "DeleteSnatEntry AllocateEipAddress ReleaseEipAddress AssociateEipAddress UnassociateEipAddress "
        "ModifyEipAddressAttribute TagResources UnTagResources"
    ),
    "nas": (
        "CreateFileSystem ModifyFileSystem DeleteFileSystem CreateMountTarget ModifyMountTarget "
        "DeleteMountTarget CreateAccessGroup ModifyAccessGroup DeleteAccessGroup CreateAccessRule "
        "ModifyAccessRule DeleteAccessRule EnableRecycleBin UpdateRecycleBinAttribute TagResources "
        "UntagResources"
    ),
    # The lists behind expose.allowFrom.
    "ecs": (
        "CreateSecurityGroup DeleteSecurityGroup ModifySecurityGroupAttribute AuthorizeSecurityGroup "
        "RevokeSecurityGroup ModifySecurityGroupRule TagResources UntagResources"
    ),
    "slb": (
        "CreateAccessControlList DeleteAccessControlList SetAccessControlListAttribute "
        "AddAccessControlListEntry RemoveAccessControlListEntry TagResources UntagResources"
    ),
    "cr": "CreateInstanceVpcEndpointLinkedVpc DeleteInstanceVpcEndpointLinkedVpc",
    # ACK reads RAM's users and roles on behalf of whoever makes a grant.
    "ram": "CreateServiceLinkedRole Get* List*",
}
# For the roles through which pods mount OSS.
_WRITE_OWN_ROLES = {
    "ram": (
        "CreateRole UpdateRole DeleteRole CreatePolicy CreatePolicyVersion DeletePolicy ListPolicyVersions "
        "DeletePolicyVersion ListEntitiesForPolicy AttachPolicyToRole DetachPolicyFromRole"
    )
}


def _allow(actions: Mapping[str, str], *resources: str) -> Properties:
    names = [f"{service}:{name}" for service, listed in actions.items() for name in listed.split()]
    return {"Effect": "Allow", "Action": names, "Resource": list(resources)}


def read_policy(state_bucket: str | None) -> Properties:
    """Return the policy for a preview, with a refresh and with `checkAccount`. It changes nothing."""
    if state_bucket is None:
        return policy_of(_allow(_READ, "*"))
    bucket = f"acs:oss:*:*:{state_bucket}"
    return policy_of(_allow(_READ, "*"), _allow({"oss": "ListObjects GetObject"}, bucket, f"{bucket}/*"))


def deploy_policy() -> Properties:
    """Return the policy that `up` and `destroy` need besides the read policy."""
    own = (f"acs:ram:*:*:{kind}/gpupools-*" for kind in ("role", "policy"))
    return policy_of(_allow(_WRITE, "*"), _allow(_WRITE_OWN_ROLES, *own))


def state_policy(state_bucket: str, stack: str) -> Properties:
    """Return the policy that writes the state, history, backups and locks of the stacks with one name."""
    paths = ("meta.yaml", f"stacks/*/{stack}.json*", f"*/*/{stack}/*")
    objects = (f"acs:oss:*:*:{state_bucket}/*.pulumi/{path}" for path in paths)
    return policy_of(_allow({"oss": "PutObject DeleteObject"}, *objects))
