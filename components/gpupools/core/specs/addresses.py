"""Defines `AddressRanges`, the type of the `allowFrom` keys, which list the IPv4 ranges that may connect."""

from ipaddress import IPv4Network, collapse_addresses
from typing import Annotated

from pydantic import AfterValidator

from gpupools.core.base.redaction import shown
from gpupools.core.specs.field_types import Distinct, Word

# A CLB's list takes 300 entries, and a security group 200 rules.
_MOST_RANGES = 100


def _range(written: str) -> str:
    """Return an address or a range in CIDR form, or raise a ValueError."""
    try:
        network = IPv4Network(written, strict=False)
    except ValueError:
        raise ValueError(
            f"{shown(written)!r} is not an IPv4 address or range, such as 203.0.113.0/24."
        ) from None
    if str(network.network_address) != written.partition("/")[0]:
        raise ValueError(f"{written} is not the start of a range. Did you mean {network}?")
    if network.is_unspecified:
        raise ValueError(f"{written} is no client's address. List your clients' ranges.")
    return str(network)


def _limiting_ranges(ranges: tuple[str, ...]) -> tuple[str, ...]:
    """Return the ranges sorted, or raise a ValueError if they are too many or admit everyone."""
    if len(ranges) > _MOST_RANGES:
        raise ValueError(f"holds {len(ranges)} ranges. Keep at most {_MOST_RANGES}.")
    if any(network.prefixlen == 0 for network in collapse_addresses(map(IPv4Network, ranges))):
        raise ValueError("admits every address, and so limits nothing. List your clients' ranges.")
    return tuple(sorted(ranges, key=IPv4Network))


AddressRanges = Annotated[Distinct[Annotated[Word, AfterValidator(_range)]], AfterValidator(_limiting_ranges)]
