"""Answers the provider function that lists the account's OSS buckets."""

import re

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.cloud.account import Answerer, CloudAccount


def _buckets(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    def setting(kind: str, bucket: Properties, field: str) -> object:
        settings = cloud.of_type(f"alicloud:oss/bucket{kind}:Bucket{kind}")
        return next(
            (each.get(field) for each in reversed(settings) if each["bucket"] == bucket["bucket"]), None
        )

    if args.keys() - {"nameRegex"}:
        return None
    buckets = [
        {
            "name": bucket["bucket"],
            "location": bucket.get("location"),
            "acl": setting("Acl", bucket, "acl") or bucket.get("acl", "private"),
            "versioning": {
                "status": setting("Versioning", bucket, "status") or at(bucket, "versioning", "status")
            },
        }
        for bucket in cloud.of_type("alicloud:oss/bucket:Bucket")
        if "bucket" in bucket and re.search(args.get("nameRegex", ""), bucket["bucket"])
    ]
    return {"buckets": buckets}


LOOKUPS: dict[str, Answerer] = {"alicloud:oss/getBuckets:getBuckets": _buckets}
