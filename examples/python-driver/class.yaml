apiVersion: v1
kind: Secret
metadata:
  name: python
stringData:
  userData: |
    token=<<BOOTSTRAP_TOKEN>>
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: python
provider: python
providerSpec:
  cluster: python
secretRef:
  name: python
  namespace: default
