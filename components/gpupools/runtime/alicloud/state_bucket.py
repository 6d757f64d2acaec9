"""Registers the OSS bucket that holds the Pulumi state of an account's stacks."""

from collections.abc import Iterator
from typing import Any

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.specs.parsing import Problem, problem
from gpupools.runtime.component import Component

BUCKET = "alicloud:oss/bucket:Bucket"


def backend_url(bucket: str, location: str) -> str:
    """Return the address for `pulumi login`, which reaches OSS through its S3 interface.

    `location` is where OSS says that the bucket is, such as oss-cn-hangzhou.
    """
    return f"s3://{bucket}?endpoint=https://s3.{location}.aliyuncs.com&region={location.removeprefix('oss-')}"


def existing_bucket_problems(bucket: Any) -> Iterator[Problem]:
    """Yield a problem for each way in which a bucket that the account already has is unfit for state."""
    fix = (
        "gpupools changes no bucket that exists, so correct that in the OSS console, or choose another name."
    )
    if bucket.acl != "private":
        yield problem("stateBucket", f"exists, and is not private. {fix}")
    if not (bucket.versioning and bucket.versioning.status == "Enabled"):
        yield problem("stateBucket", f"exists, and has no versioning. {fix}")


def register_state_bucket(owner: Component, bucket: str) -> pulumi.Output[str]:
    """Register a private, versioned and encrypted bucket that outlives the stack, and return its location."""
    name, keep = f"{owner.resource_name}-{bucket}", {"retain_on_delete": True}
    made = alicloud.oss.Bucket(
        name,
        bucket=bucket,
        server_side_encryption_rule={"sse_algorithm": "AES256"},
        # The resource below owns this field. After a refresh, an update would otherwise suspend versioning.
        opts=owner.child(ignore_changes=["versioning"], **keep),
    )
    # One at a time, since each changes the same bucket.
    private = alicloud.oss.BucketAcl(
        name, bucket=bucket, acl="private", opts=owner.child(depends_on=[made], **keep)
    )
    blocked = alicloud.oss.BucketPublicAccessBlock(
        name, bucket=bucket, block_public_access=True, opts=owner.child(depends_on=[private], **keep)
    )
    alicloud.oss.BucketVersioning(
        name, bucket=bucket, status="Enabled", opts=owner.child(depends_on=[blocked], **keep)
    )
    return made.location
