"""Holds the patterns of Kubernetes' names and labels, and turns any name into a valid object name."""

from gpupools.core.base.names import digest, slug

MAX_DNS_LABEL = 63
MAX_DNS_SUBDOMAIN = 253

# These are regular expressions, for `re.fullmatch`.
_DNS_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# The name of a namespace, a Service or a container.
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
# The name of most other objects. The caller checks the length, which is limited only for the whole name.
DNS_SUBDOMAIN = rf"{_DNS_PART}(\.{_DNS_PART})*"
# A label's value where it is not empty, and the part of its key after the slash.
LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"((?=[^/]{{1,{MAX_DNS_SUBDOMAIN}}}/){DNS_SUBDOMAIN}/)?{LABEL_NAME}"


def object_name(name: str) -> str:
    """Return `name` as a valid name for a Kubernetes object.

    If the name has to be changed, a hash of the original is appended, so that "a_b" and "a.b" stay distinct.
    """
    return name if slug(name) == name else f"{slug(name)}-{digest(name)}".lstrip("-")
