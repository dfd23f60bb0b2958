apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata: {name: __NAME__-small, namespace: default}
provider: __NAME__
secretRef: {name: __NAME__, namespace: default}
providerSpec:
  cluster: practice
  image: linux
  size: small
---
apiVersion: v1
kind: Secret
metadata: {name: __NAME__, namespace: default}
stringData:
  apiToken: practice-token
  userData: "#!/bin/sh\njoin --name '<<MACHINE_NAME>>' --token '<<BOOTSTRAP_TOKEN>>'\n"
