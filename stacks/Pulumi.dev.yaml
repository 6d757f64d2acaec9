# yaml-language-server: $schema=../docs/stack.schema.json
# A cheap, disposable stack with Auto Mode and the smallest A10 nodes. The zones come from ../Pulumi.yaml.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    kind: ack-auto
    deletionProtection: false
  gpupools:pools:
    a10:
      instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge]
      maxNodes: 3
  gpupools:workloads:
    gpu-auto-scaler: {sample: gpu-auto-scaler, pool: a10}
