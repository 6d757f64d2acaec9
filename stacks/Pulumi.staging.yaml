# yaml-language-server: $schema=../docs/stack.schema.json
# This stack buys spot nodes under a price cap, and on-demand nodes when there is no spot stock.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    deletionProtection: false
    autoscaler: {kind: classic, scaleDownAfter: 5m}
    tags: {environment: staging}
  gpupools:pools:
    a10-spot:
      instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge]
      maxNodes: 6
      spot: {maxPrice: 5, fallbackToOnDemand: true}
  gpupools:workloads:
    train: {sample: pytorch-examples, pool: a10-spot, runId: "1", backoffLimit: 2}
  gpupools:policy:
    maxHourlyCost: 70
