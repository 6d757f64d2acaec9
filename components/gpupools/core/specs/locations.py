"""Defines the types of keys that hold the address of a server, a chart or an image.

Addresses go into plans and exports, so none may hold a credential.
"""

from typing import Annotated

from pydantic import AfterValidator

from gpupools.core.base.credentials import is_in_address
from gpupools.core.specs.field_types import Text, matching


def without_credentials(fix: str) -> AfterValidator:
    """Return a validator that refuses an address with a credential in it.

    Put it before any validator whose message repeats the value.
    """

    def check(address: str) -> str:
        if is_in_address(address.strip()):
            raise ValueError(f"holds a user, a password or a token, which every plan would show. {fix}")
        return address

    return AfterValidator(check)


Location = Annotated[
    Text, without_credentials("Use an address that needs none, such as a mirror in the VPC.")
]
OneWordLocation = Annotated[Location, matching(r"\S+", "an address without spaces")]
