# yaml-language-server: $schema=../docs/stack.schema.json
# A protected stack in three zones. Its API server is private, so Pulumi must run inside the VPC to deploy workloads.
config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-i, cn-hangzhou-j, cn-hangzhou-k]
    version: "1.34"
    publicApi: false
    systemPool: {nodes: 3}
    tags: {environment: prod}
  gpupools:pools:
    serving:
      gpu: {models: [A10], count: 1}
      minNodes: 2
      maxNodes: 8
    training:
      instanceTypes: [ecs.gn7e-c16g1.8xlarge, ecs.gn7e-c16g1.16xlarge]
      maxNodes: 2
      dataDiskGib: 500
  gpupools:workloads:
    llm:
      kind: deployment
      pool: serving
      # Use a copy in your own registry, because pulls from Docker Hub often fail in mainland China.
      image: registry.example.com/vllm-openai:v0.8.5
      args: [--model, Qwen/Qwen2.5-7B-Instruct]
      env: {VLLM_USE_MODELSCOPE: true}
      memory: 24Gi
      replicas: 2
      port: 8000
      healthPath: /health
      disruptionBudget: 1
  gpupools:policy:
    maxHourlyCost: 500
    waivers:
      - {rule: idle-minimum, target: serving, reason: Serving cannot wait for a node to boot.}
