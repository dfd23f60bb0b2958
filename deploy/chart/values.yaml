image:
  # Where you have pushed what `make image` builds.
  repository: rootstock
  # Empty means the chart's appVersion. Put a tag such as "1.10" in quotes.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica acts and the others stand by.
replicas: 2

# Flags of `rootstock run`, without dashes. A list repeats its flag.
#   machine-drain-timeout: 30m
flags: {}

# The cluster that the Nodes join. By default it is the one that rootstock runs in.
target:
  # False runs without one: VMs are made and deleted, and no Node is looked at.
  enabled: true
  # A Secret whose key `kubeconfig` leads to another cluster.
  kubeconfigSecret: ""
  # For a second release, in that other cluster: it holds only the rights needed there.
  rbacOnly: false
  # Who gets them. If empty, a ServiceAccount, with a token in the Secret rootstock-target-token.
  subjects: []

# How a new VM's kubelet gets in.
join:
  # Groups of the bootstrap tokens, beside system:bootstrappers:rootstock.
  groups:
    - system:bootstrappers:kubeadm:default-node-token
    - system:bootstrappers:k3s:default-node-token
  # Has the certificates that these tokens ask for approved, and their renewals.
  approveCertificates: true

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

# Lets one replica be evicted at a time, so it never holds up a drain for good.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # Peers that may read the metrics. If empty, all may.
  metricsFrom: []
  # Rules for the API servers, clouds and registries; DNS is added. If empty, all is allowed.
  egress: []

# Each field replaces the chart's, and null removes it. The chart's meet the `restricted` Pod
# Security Standard, with user, group and fsGroup 65532. On OpenShift it leaves those three out.
podSecurityContext: {}
securityContext: {}

# The pod tolerates the start-up taint and the control plane's. These are added.
tolerations: []
# It prefers control-plane Nodes, and a Node without another replica. Each of nodeAffinity and
# podAntiAffinity replaces the chart's.
affinity: {}
# If empty, replicas prefer different zones. One without a labelSelector gets the pod's.
topologySpreadConstraints: []
nodeSelector: {}
priorityClassName: ""

# One without a securityContext gets what the `restricted` standard asks for.
extraContainers: []
initContainers: []

env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
