"""Tells which tags Alibaba Cloud refuses for what they say."""

from gpupools.core.base.messages import listing

RESERVED_PREFIXES = ("aliyun", "acs:")


def tag_refusal(key: str, value: str) -> str | None:
    """Return why a tag with this key and value is refused, or None if its words are allowed."""
    if key.startswith(RESERVED_PREFIXES) or value.startswith(RESERVED_PREFIXES):
        return f"no key or value may begin with {listing(RESERVED_PREFIXES)}"
    if any(scheme in text for scheme in ("http://", "https://") for text in (key, value)):
        return "no key or value may contain http:// or https://"
    return None
