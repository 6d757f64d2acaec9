# It takes over the cluster and the pool of adopted.py.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster: {adopt: {resource: legacy}}
  gpupools:pools:
    serving:
      adopt: {resource: serving}
      instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge]
      maxNodes: 3
      taints: ["gpu:NoSchedule"]
  gpupools:workloads:
    serve: {kind: deployment, image: registry.example.com/serve:1, replicas: 1, port: 80}
    train: {kind: job, image: registry.example.com/train:1}
