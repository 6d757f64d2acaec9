"""Defines `gpupools:account`: what an administrator makes once for a whole Alibaba Cloud account."""

from typing import Annotated, Any

from pydantic import AfterValidator

from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Distinct, Text, matching
from gpupools.core.specs.storage import Bucket


def _distinct_in_any_case(names: tuple[str, ...]) -> tuple[str, ...]:
    if len({name.lower() for name in names}) < len(names):
        raise ValueError("lists a name twice. GitHub ignores the letter case of environments. Remove one.")
    return names


# These go into trust policies, where a wildcard or a colon would let other repositories log in.
Repository = Annotated[
    Text,
    matching(
        r"[A-Za-z0-9][-\w]{0,38}(/[-.\w]{1,100}(?<!\.git)|@\d{1,20}/[-.\w]{1,100}@\d{1,20})",
        "a repository such as acme/gpus, or acme@123/gpus@456 with both ids",
    ),
]
EnvironmentName = Annotated[
    Text, matching(r"[A-Za-z0-9][-.\w]{0,99}", "a stack's name: use letters, digits, '-', '_' and '.'")
]
Fingerprint = Annotated[
    Text,
    matching(
        r"[0-9A-F]{40}",
        "a SHA-1 fingerprint of 40 hexadecimal digits",
        lambda written: written.strip().replace(":", "").upper(),
    ),
]


class GithubSpec(Spec):
    """The GitHub repository whose workflows may log in to the account with no stored key."""

    repository: Repository = field(
        "`OWNER/NAME`, spelt as GitHub does. Write `OWNER@ID/NAME@ID` if its tokens' subject has the ids.",
        ...,
    )
    environments: Annotated[Distinct[EnvironmentName], AfterValidator(_distinct_in_any_case)] = field(
        "The GitHub environments that may deploy. Each is named as its stack is, and gets its own role.",
        (),
        max_length=50,
    )
    fingerprints: Distinct[Fingerprint] = field(
        "SHA-1 fingerprints of the CA of GitHub's token service. Default: that of ISRG Root X1.",
        ("CABD2A79A1076A31F21D253635CB039D4329A5E8",),
        min_length=1,
        max_length=5,
    )


class AccountSpec(Spec):
    """The parts of an Alibaba Cloud account that all of its stacks share."""

    shorthands = (bool,)

    state_bucket: Bucket | None = field("The name of a private, versioned OSS bucket for Pulumi's state.")
    github: GithubSpec | None = field("Let a GitHub repository preview and deploy with no stored key.")

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Expand `true` into a map with no keys, which makes only the service roles."""
        return {} if raw is True else raw
