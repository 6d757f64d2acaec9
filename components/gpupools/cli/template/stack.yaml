# yaml-language-server: $schema=gpupools.schema.json
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-j, cn-hangzhou-k]
    publicApi: true # Otherwise Pulumi must run inside the VPC.
    checkAccount: true # Each preview asks the account for its roles, quotas and stock.
    # The stack is protected. To destroy it, add the next line, and run `pulumi up` before `pulumi destroy`.
    # deletionProtection: false
  gpupools:pools:
    a10:
      instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge]
      maxNodes: 4
  gpupools:workloads:
    pytorch-examples: {sample: pytorch-examples, pool: a10}
