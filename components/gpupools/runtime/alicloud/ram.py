"""Registers the RAM policies that gpupools writes, for OSS storage and for a GitHub login."""

import pulumi
import pulumi_alicloud as alicloud

from gpupools.runtime.component import Component


def custom_policy(
    owner: Component, name: str, policy_name: str, document: pulumi.Input[str]
) -> alicloud.ram.Policy:
    """Register a policy that can be edited any number of times, and then deleted.

    `name` is its name in Pulumi, `policy_name` its name in RAM, and `document` its content as JSON.
    """
    return alicloud.ram.Policy(
        name,
        policy_name=policy_name,
        policy_document=document,
        # Each edit adds a version. A policy holds five, and cannot be deleted while it has several.
        rotate_strategy="DeleteOldestNonDefaultVersionWhenLimitExceeded",
        force=True,
        opts=owner.child(),
    )
