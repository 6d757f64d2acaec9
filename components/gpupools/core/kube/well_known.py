"""Holds the names of the Kubernetes resources and node labels that rules reason about."""

import re

GPU = "nvidia.com/gpu"
GPU_MEMORY = "aliyun.com/gpu-mem"
PPU = "alibabacloud.com/ppu"
SCRATCH = "ephemeral-storage"
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"

# The accelerators that pools offer.
ACCELERATORS = (GPU, GPU_MEMORY, PPU)
# Matches the resource name of any vendor's accelerator, or of a slice of one.
ANY_ACCELERATOR = re.compile(
    r"\b(?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,10}/(?:[a-z0-9]{1,20}[-.])?"
    r"(?:[vpx]?gpu(?!pools)|mig-|(?:[ptnx]pu|dcu|mlu|gcu|i915)(?![a-z])|[aA]scend|gaudi|neuron)[-.\w]{0,60}"
)
