# A Service that ACK opens to the internet, although the file never says so.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster: {zones: [cn-hangzhou-j, cn-hangzhou-k], publicApi: true}
  gpupools:pools:
    a10: {instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge], maxNodes: 2}
  gpupools:workloads:
    web: {kind: deployment, image: registry.example.com/web:1, replicas: 1, port: 80, serviceType: LoadBalancer}
