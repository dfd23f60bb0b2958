apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: workers
  namespace: rootstock
spec:
  replicas: 1
  # A new Machine serves before an old one goes.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The autoscaler finds a pool's Machines by the label `name`.
  selector:
    matchLabels: {name: workers}
  template:
    metadata:
      labels: {name: workers}
    spec:
      class: {kind: MachineClass, name: workers-v1}
      nodeTemplate:
        metadata:
          labels: {pool: workers}
