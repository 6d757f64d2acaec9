# The API server accepts each of these as it is.
parts:
  - &labels {app: w, example.com/tier: a}
  - &plain
    name: main
    image: registry.example.com/app:1
    resources: {limits: {nvidia.com/gpu: 1}}
  - &claim {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 20Gi}}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: w, namespace: default, labels: *labels, annotations: {example.com/note: any text}}
    spec:
      replicas: 2
      minReadySeconds: 5
      progressDeadlineSeconds: 600
      revisionHistoryLimit: 3
      strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}
      selector: {matchLabels: {app: w}, matchExpressions: [{key: example.com/tier, operator: In, values: [a]}]}
      template:
        metadata: {labels: *labels, annotations: {prometheus.io/port: "8000"}}
        spec:
          restartPolicy: Always
          dnsPolicy: ClusterFirst
          serviceAccountName: default
          priorityClassName: high
          terminationGracePeriodSeconds: 60
          imagePullSecrets: [{name: pull}]
          securityContext: {fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
          initContainers: [{name: fetch, image: registry.example.com/fetch:1, command: [fetch]}]
          containers:
            - name: main
              image: registry.example.com/app:1
              imagePullPolicy: IfNotPresent
              args: [--port, "8000"]
              ports: [{name: http, containerPort: 8000, protocol: TCP}, {name: metrics, containerPort: 7, hostPort: 9000}]
              env:
                - {name: A, value: b}
                - {name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: token}}}
                - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
              envFrom: [{configMapRef: {name: settings}}]
              resources:
                requests: {cpu: 500m, memory: 1Gi, nvidia.com/gpu: 2}
                limits: {cpu: 2, memory: 2Gi, nvidia.com/gpu: 2}
              startupProbe: {tcpSocket: {port: 8000}, failureThreshold: 60, successThreshold: 1}
              readinessProbe:
                httpGet: {path: /health, port: http, scheme: HTTP, httpHeaders: [{name: Accept, value: text}]}
                periodSeconds: 10
              livenessProbe: {exec: {command: ["true"]}, timeoutSeconds: 5}
              lifecycle: {preStop: {sleep: {seconds: 7}}}
              securityContext: {runAsUser: 1000, privileged: false, allowPrivilegeEscalation: false}
              volumeMounts:
                - {name: data, mountPath: /a, subPath: models, readOnly: true}
                - {name: shm, mountPath: /dev/shm}
                - {name: host, mountPath: /host, mountPropagation: HostToContainer}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: c}}
            - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
            - {name: host, hostPath: {path: /mnt, type: Directory}}
            - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: a.txt}]}}
            - {name: keys, secret: {secretName: s}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: w}
    spec:
      parallelism: 2
      completions: 2
      completionMode: Indexed
      backoffLimit: 3
      activeDeadlineSeconds: 3600
      ttlSecondsAfterFinished: 60
      podReplacementPolicy: Failed
      podFailurePolicy:
        rules:
          - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
          - {action: FailJob, onExitCodes: {containerName: main, operator: In, values: [1, 42]}}
      template:
        metadata: {labels: *labels}
        spec:
          restartPolicy: Never
          subdomain: w
          containers: [*plain]
          nodeSelector: {gpupools/pool: a10}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            - {key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 60}
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: w}}}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: zone, operator: In, values: [j, k]}, {key: spot, operator: DoesNotExist}]
              preferredDuringSchedulingIgnoredDuringExecution:
                - {weight: 50, preference: {matchExpressions: [{key: size, operator: Gt, values: ["1"]}]}}
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: w}}}
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 1
                  podAffinityTerm:
                    topologyKey: zone
                    labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [x]}]}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: w}
    spec:
      schedule: "*/30 2-4 * jan-mar mon,fri"
      timeZone: Asia/Shanghai
      concurrencyPolicy: Forbid
      startingDeadlineSeconds: 600
      successfulJobsHistoryLimit: 1
      jobTemplate: {spec: {backoffLimit: 1, template: {spec: {restartPolicy: OnFailure, containers: [*plain]}}}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: w}
    spec:
      serviceName: w
      podManagementPolicy: Parallel
      updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
      selector: {matchLabels: {app: w}}
      volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
      template:
        metadata: {labels: {app: w}}
        spec: {containers: [{<<: *plain, volumeMounts: [{name: data, mountPath: /data}]}]}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: w}
    spec:
      updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
      selector: {matchLabels: {app: w}}
      template:
        metadata: {labels: {app: w}}
        spec: {hostNetwork: true, containers: [{<<: *plain, ports: [{containerPort: 600, hostPort: 600}]}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: w}
    spec:
      type: LoadBalancer
      selector: {app: w}
      externalTrafficPolicy: Local
      sessionAffinity: ClientIP
      loadBalancerSourceRanges: [192.0.2.0/24]
      ports: [{name: http, port: 80, targetPort: http}, {name: metrics, port: 7, targetPort: 9000, protocol: TCP}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: w}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: w}}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: w}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: w}
      minReplicas: 2
      maxReplicas: 7
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: w}
    spec: *claim
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: w}
    data: {a.txt: b}
