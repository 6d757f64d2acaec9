"""Describes OSS and NAS as ACK's CSI driver mounts them, and the RAM policies that OSS needs."""

from typing import Any

from gpupools.core.base.properties import Properties
from gpupools.core.specs.storage import OssSpec, StorageSpec

MOUNT_TARGET_TYPE = "alicloud:nas/mountTarget:MountTarget"
OSS_DRIVER = "ossplugin.csi.alibabacloud.com"
NAS_DRIVER = "nasplugin.csi.alibabacloud.com"
# The driver mounts from a pod of its own, so that account takes the role, and not the workload's.
_MOUNTING_ACCOUNT = "system:serviceaccount:ack-csi-fuse:csi-fuse-ossfs"
_WRITING = ["oss:PutObject", "oss:DeleteObject", "oss:AbortMultipartUpload", "oss:ListParts"]


def _oss_attributes(oss: OssSpec, region: str | None, role: str) -> Properties:
    return {
        "bucket": oss.bucket,
        "path": oss.path,
        "url": f"https://oss-{region}-internal.aliyuncs.com",
        "authType": "rrsa",
        "roleName": role,
        # Without this, only root could read the mount.
        "otherOpts": "-o allow_other",
    }


def csi_source(spec: StorageSpec, region: str | None, source: Any) -> Properties:
    """Return the CSI driver and attributes of a storage entry's PersistentVolume.

    `source` is the name of the RAM role that mounts an OSS bucket, or the server of a NAS.
    """
    if spec.oss:
        return {"driver": OSS_DRIVER, "volumeAttributes": _oss_attributes(spec.oss, region, source)}
    return {"driver": NAS_DRIVER, "volumeAttributes": {"server": source, "path": spec.nas and spec.nas.path}}


def trust_policy(provider_arn: str, issuers: str) -> Properties:
    """Return the RAM trust policy that lets the OSS CSI driver's service account assume a role.

    `provider_arn` and `issuers` come from RRSA, ACK's workload identity. If the cluster has a service account
    issuer of its own, `issuers` lists several URLs with commas between. RRSA's is the first.
    """
    claims = {
        "oidc:iss": issuers.partition(",")[0],
        "oidc:aud": "sts.aliyuncs.com",
        "oidc:sub": _MOUNTING_ACCOUNT,
    }
    statement = {
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Federated": [provider_arn]},
        "Condition": {"StringEquals": claims},
    }
    return {"Version": "1", "Statement": [statement]}


def access_policy(oss: OssSpec, *, writable: bool) -> Properties:
    """Return the RAM policy that lets a role read one folder of an OSS bucket, and write it if `writable`."""
    bucket, folder = f"acs:oss:*:*:{oss.bucket}", oss.path.strip("/")
    listing: Properties = {"Effect": "Allow", "Action": ["oss:ListObjects"], "Resource": [bucket]}
    if folder:
        listing["Condition"] = {"StringLike": {"oss:Prefix": [f"{folder}/*"]}}
    objects = {
        "Effect": "Allow",
        "Action": ["oss:GetObject", *(_WRITING if writable else [])],
        "Resource": [f"{bucket}/{folder}/*" if folder else f"{bucket}/*"],
    }
    return {"Version": "1", "Statement": [listing, objects]}
