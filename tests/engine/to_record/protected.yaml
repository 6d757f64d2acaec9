# Default protection, with every kind of namespace and storage, grants, and servers that scale and are exposed.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-j, cn-hangzhou-k]
    publicApi: true
    grants:
      ci: {role: "300000000000000001", access: admin}
      ann: {user: "200000000000000002", access: dev, namespaces: [vision]}
    registries: [cri-0123456789abcdef]
  gpupools:pools:
    a10: {instanceTypes: [ecs.gn7i-c8g1.2xlarge, ecs.gn7i-c16g1.4xlarge], maxNodes: 12, spareGpus: 1}
  gpupools:namespaces:
    vision: {labels: {team: vision}}
    speech: {existing: true}
  gpupools:storage:
    models: {oss: {bucket: acme-models, path: /qwen}}
    checkpoints: {nas: {}, namespaces: [speech]}
  gpupools:secrets:
    hf: {secure: "v1:placeholder"}
  gpupools:workloads:
    chat:
      model: Qwen/Qwen2.5-7B-Instruct
      image: registry.example.com/vllm-openai:v0.11.0
      contextLength: 8192
      weights: models
      namespace: serving
      env: {HF_TOKEN: {secret: hf}}
      scale: {min: 1, max: 2, requestsPerReplica: 16}
      expose: internal
      disruptionBudget: 1
    web:
      kind: deployment
      image: registry.example.com/web:1
      replicas: 1
      port: 80
      expose: {type: internal, balancer: clb}
    train:
      kind: job
      image: registry.example.com/train:1
      namespace: vision
      nodes: 2
      runId: "1"
      volumes: [{storage: checkpoints, mountPath: /checkpoints}]
