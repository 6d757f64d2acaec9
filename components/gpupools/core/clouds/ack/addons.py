"""Holds the add-ons that an ACK cluster is created with, and the settings that eRDMA needs."""

import json

from gpupools.core.base.properties import Properties
from gpupools.core.specs.cluster import ClusterSpec

_PRO = ("terway-eniip", "csi-plugin", "csi-provisioner", "metrics-server", "ack-pod-identity-webhook")
# As in the provider's Auto Mode example, without its log collector and ingress controller.
_AUTO_MODE: dict[str, Properties | None] = {
    "terway-controlplane": {"ENITrunking": "true"},
    "terway-eniip": {"ENITrunking": "true", "NetworkPolicy": "false", "IPVlan": "false"},
    "managed-coredns": None,
    "metrics-server": None,
    "csi-plugin": None,
    "managed-csiprovisioner": None,
    "storage-operator": {"CnfsOssEnable": "false", "CnfsNasEnable": "false"},
    "ack-node-problem-detector": {"sls_project_name": ""},
    "managed-aliyun-acr-credential-helper": None,
    "ack-pod-identity-webhook": None,
}


def initial_addons(spec: ClusterSpec) -> list[Properties]:
    """Return the `addons` property of a new cluster. ACK reads it only when it creates the cluster."""
    configs = _AUTO_MODE if spec.kind == "ack-auto" else dict.fromkeys(_PRO)
    addons: list[Properties] = [
        {"name": name, "config": json.dumps(config)} if config else {"name": name}
        for name, config in configs.items()
    ]
    # The ingress controller would bring a load balancer that nobody asked for.
    return [*addons, {"name": "nginx-ingress-controller", "disabled": True}]


ERDMA_ADDON = "ack-erdma-controller"
# Without allocateAllDevices, nodes would need the static CPU policy.
ERDMA_CONFIG = {"agent": {"preferDriver": "ofed", "allocateAllDevices": True}}
# Otherwise Terway takes the eRDMA interface for pods' addresses.
TERWAY_FILTER = {"eni_tag_filter": {"creator": "terway"}}
