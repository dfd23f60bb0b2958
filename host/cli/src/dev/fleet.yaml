# Three machines in the fake cloud. Things to try once they run:
#   kubectl scale machinedeployment workers --replicas=5
#   point the deployment at the class `large` or `flaky`, and apply this file again
apiVersion: v1
kind: Secret
metadata:
  name: workers
stringData:
  userData: |
    machine=<<MACHINE_NAME>>
    token=<<BOOTSTRAP_TOKEN>>
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: small
provider: fake
providerSpec:
  size: small
secretRef: {name: workers, namespace: default}
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: large
provider: fake
providerSpec:
  size: large
secretRef: {name: workers, namespace: default}
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: flaky
provider: fake
providerSpec:
  size: small
  faults:
    lagSeconds: 3                 # a new VM is invisible for this long
    lostReplies: 1                # launches that take effect without an answer
    failedInitializations: 1
    dieAfterSeconds: 120
    noCapacity: false             # launches are refused
    noCapacityAfterLaunch: false  # launches are accepted, and the VM dies at once
    failAfterNic: false           # launches fail and leave a NIC behind
    neverJoins: false
secretRef: {name: workers, namespace: default}
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: workers
spec:
  replicas: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {name: workers}
  template:
    metadata:
      labels: {name: workers}
    spec:
      class: {kind: MachineClass, name: small}
