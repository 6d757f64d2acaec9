"""Addresses of servers, charts and images. They go into plans and exports, so none may hold a credential."""

from typing import Annotated

from pydantic import AfterValidator

from gpupools.core.base.credentials import is_in_address
from gpupools.core.specs.base import Text, matching


def without_credentials(fix: str) -> AfterValidator:
    """Refuse an address that holds a credential. Put it before any check that repeats the value."""

    def check(address: str) -> str:
        if is_in_address(address.strip()):
            raise ValueError(f"holds a user, a password or a token, which every plan would show. {fix}")
        return address

    return AfterValidator(check)


Location = Annotated[
    Text, without_credentials("Use an address that needs none, such as a mirror in the VPC.")
]
OneWordLocation = Annotated[Location, matching(r"\S+", "an address without spaces")]
