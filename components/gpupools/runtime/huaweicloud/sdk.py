"""Imports pulumi-huaweicloud, which is an optional extra."""

import warnings

import pulumi

try:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*pkg_resources.*")
        import pulumi_huaweicloud as huaweicloud
except ImportError as error:
    raise pulumi.RunError(
        f"CCE needs the extra `cce` ({error.name} is missing). Install gpupools again, as gpupools[cce]."
    ) from None

__all__ = ["huaweicloud"]
