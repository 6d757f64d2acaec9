config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-j, cn-hangzhou-k]
    publicApi: true
    deletionProtection: false
    # The instant autoscaler is not known to add a first node for shared GPU memory.
    autoscaler: {kind: classic}
  gpupools:pools:
    shared: {instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge], maxNodes: 2, gpuSharing: true}
  gpupools:workloads:
    notebooks: {sample: gpu-auto-scaler, gpuMemoryGib: 8}
