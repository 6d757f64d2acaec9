config:
  alicloud:region: cn-hangzhou
  gpupools:cluster:
    zones: [cn-hangzhou-j, cn-hangzhou-k]
    publicApi: true
    deletionProtection: false
    kueue: # Point these at your own mirror, because registry.k8s.io is unreachable from mainland China.
      chart: oci://registry.example.com/mirror/charts/kueue
      image: registry.example.com/mirror/kueue
  gpupools:pools:
    a100:
      instanceTypes: [ecs.gn7e-c16g1.32xlarge, ecs.ebmgn7e.32xlarge]
      maxNodes: 6
  gpupools:namespaces:
    vision: {gpus: {a100: 16}}
    speech: {gpus: {a100: 32}}
  gpupools:workloads:
    segment: # This Job needs 32 GPUs, so it borrows 16 while speech leaves them idle.
      kind: job
      namespace: vision
      image: registry.example.com/segment:7
      command: [torchrun, train.py]
      nodes: 4
      gpus: 8
      runId: "1"
    nightly-eval:
      kind: job
      namespace: speech
      image: registry.example.com/evaluate:3
      schedule: "0 2 * * *"
      timeZone: Asia/Shanghai
      priority: low
      completions: 20
      parallelism: 4
