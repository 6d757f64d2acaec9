"""Imitates NAS file systems and mount targets, so that a rehearsal shows which edits replace the data."""

from gpupools.core.base.properties import Properties
from gpupools.sandbox.cloud.behaviour import ResourceType
from gpupools.sandbox.cloud.sdk_outputs import placeholder_outputs


def _read(key: str, record: Properties) -> Properties:
    """Return what was sent, with a placeholder for each output that NAS computes, such as a domain."""
    return {**placeholder_outputs(record["type"], key), **record["props"]}


TYPES = {
    "alicloud:nas/fileSystem:FileSystem": ResourceType("nas-", read_back=_read),
    "alicloud:nas/mountTarget:MountTarget": ResourceType("mount-", read_back=_read),
}
