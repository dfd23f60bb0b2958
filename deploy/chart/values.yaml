image:
  # Built from deploy/Dockerfile and pushed to a registry of yours.
  repository: rootstock
  # Empty means the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica acts and the others stand by.
replicas: 1

# Flags of `rootstock run`, without dashes. A list repeats its flag.
#   machine-drain-timeout: 30m
flags: {}

# The cluster that the Nodes join. By default it is the one that rootstock runs in.
target:
  # False runs without one: VMs are made and deleted, and no Node is looked at.
  enabled: true
  # A Secret whose key `kubeconfig` leads to another cluster.
  kubeconfigSecret: ""

rbac:
  create: true
  # Lets drivers be configured and swapped by ConfigMap. Whoever may write a ConfigMap in this
  # namespace can then use the cloud credentials, unless flags.driver-public-key is set.
  # With flags.driver-namespace, all this holds for that namespace, which must exist.
  driverConfigMaps: true

serviceAccount:
  annotations: {}

# Holds components that are too large for a Secret. Any volume source will do.
driverCache: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Put on all three, for whatever selects them.
  labels: {}

resources:
  requests:
    cpu: 10m
    memory: 64Mi

env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
