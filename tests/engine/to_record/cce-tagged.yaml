# Tags on the cluster and on a pool, and no word about deletion protection.
config:
  huaweicloud:region: cn-north-4
  gpupools:cluster:
    kind: cce
    zones: [cn-north-4a, cn-north-4b]
    keyPair: gpu-nodes
    publicApi: true
    tags: {team: ml}
  gpupools:pools:
    t4: {instanceTypes: [pi2.2xlarge.4, pi2.3xlarge.4], maxNodes: 3, tags: {cost: "7"}}
  gpupools:workloads:
    serve: {kind: deployment, image: registry.example.com/serve:1, replicas: 1, port: 80, serviceType: LoadBalancer}
    train: {kind: job, image: registry.example.com/train:1}
