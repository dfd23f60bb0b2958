apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineclasses.machine.sapcloud.io
spec:
  group: machine.sapcloud.io
  names:
    kind: MachineClass
    listKind: MachineClassList
    plural: machineclasses
    shortNames:
    - mcc
    singular: machineclass
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .provider
      name: Provider
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What kind of VM to make, and with which credentials.
        properties:
          apiVersion:
            description: machine.sapcloud.io/v1alpha1
            type: string
          credentialsSecretRef:
            description: Its keys win over those of `secretRef`.
            properties:
              name:
                description: The Secret's name.
                type: string
              namespace:
                description: Empty, or the class's own.
                type: string
            type: object
            x-kubernetes-map-type: atomic
          kind:
            description: MachineClass
            type: string
          metadata:
            type: object
          nodeTemplate:
            description: What the autoscaler assumes of a Node of this class.
            properties:
              architecture:
                description: The processor's, such as `amd64` or `arm64`.
                type: string
              capacity:
                additionalProperties:
                  pattern: ^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$
                  x-kubernetes-int-or-string: true
                description: Its resources, of which `cpu`, `gpu` and `memory` are required.
                type: object
              instanceType:
                description: The cloud's name for the size of the VM.
                type: string
              region:
                description: The VM's region.
                type: string
              virtualCapacity:
                additionalProperties:
                  pattern: ^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$
                  x-kubernetes-int-or-string: true
                description: Added to the capacity of each Node.
                type: object
              zone:
                description: The VM's zone.
                type: string
            required:
            - capacity
            - instanceType
            - region
            - zone
            type: object
            x-kubernetes-preserve-unknown-fields: true
          provider:
            description: Selects the driver, ignoring case.
            type: string
          providerSpec:
            description: Read by the driver alone.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          secretRef:
            description: Holds `userData`, and perhaps credentials.
            properties:
              name:
                description: The Secret's name.
                type: string
              namespace:
                description: Empty, or the class's own.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - providerSpec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.machine.sapcloud.io
spec:
  group: machine.sapcloud.io
  names:
    kind: Machine
    listKind: MachineList
    plural: machines
    shortNames:
    - mc
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.currentStatus.phase
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .metadata.labels.node
      name: Node
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    - jsonPath: .spec.class.name
      name: Class
      type: string
    - jsonPath: .status.lastOperation.description
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One VM and the Node on it.
        properties:
          apiVersion:
            description: machine.sapcloud.io/v1alpha1
            type: string
          kind:
            description: Machine
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted. Timeouts are Go durations such as `20m`, and override the flags.
            properties:
              class:
                description: The MachineClass that its VM is made from.
                properties:
                  apiGroup:
                    description: Unused.
                    type: string
                  kind:
                    description: "`MachineClass`."
                    type: string
                  name:
                    description: The name of a class in the same namespace.
                    type: string
                type: object
              creationTimeout:
                description: How long its Node may take to join before it fails.
                type: string
              disableHealthTimeout:
                description: Keeps it however long its Node is unhealthy.
                type: boolean
              drainTimeout:
                description: How long a drain waits for pods and budgets before it is forced.
                type: string
              healthTimeout:
                description: How long its Node may be unhealthy before it fails.
                type: string
              inPlaceUpdateTimeout:
                description: How long an in-place update may take.
                type: string
              machinePreserveTimeout:
                description: How long it is kept for inspection, once it is preserved.
                type: string
              maxEvictRetries:
                description: After this many refusals by a budget, 20 s apart, a pod is deleted.
                format: int32
                type: integer
              nodeConditions:
                description: The Node conditions that mean ill health, separated by commas.
                type: string
              nodeTemplate:
                description: Labels, annotations and taints that are kept on the Node.
                properties:
                  metadata:
                    description: Labels and annotations that are kept on the Node.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: A Node's spec, of which only the taints are applied.
                    properties:
                      configSource:
                        description: Not applied.
                        properties:
                          configMap:
                            description: Not applied.
                            properties:
                              kubeletConfigKey:
                                description: Not applied.
                                type: string
                              name:
                                description: Not applied.
                                type: string
                              namespace:
                                description: Not applied.
                                type: string
                              resourceVersion:
                                description: Not applied.
                                type: string
                              uid:
                                description: Not applied.
                                type: string
                            required:
                            - namespace
                            - name
                            - kubeletConfigKey
                            type: object
                        type: object
                      externalID:
                        description: Not applied.
                        type: string
                      podCIDR:
                        description: Not applied.
                        type: string
                      podCIDRs:
                        description: Not applied.
                        items:
                          type: string
                        type: array
                      providerID:
                        description: Not applied.
                        type: string
                      taints:
                        description: Kept on the Node. Those of others are left.
                        items:
                          properties:
                            effect:
                              description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                              type: string
                            key:
                              description: What a toleration names.
                              type: string
                            timeAdded:
                              description: When it was put on the Node.
                              format: date-time
                              type: string
                            value:
                              description: What a toleration may ask for besides.
                              type: string
                          required:
                          - key
                          - effect
                          type: object
                        type: array
                      unschedulable:
                        description: Not applied.
                        type: boolean
                    type: object
                type: object
              providerID:
                description: The cloud's name for the VM, set by the controller.
                type: string
            type: object
          status:
            description: What the controller has found.
            properties:
              addresses:
                description: The VM's addresses, if the controller runs without a target cluster.
                items:
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: Such as `InternalIP` or `Hostname`.
                      type: string
                  required:
                  - type
                  - address
                  type: object
                type: array
              conditions:
                description: A copy of the Node's conditions.
                items:
                  properties:
                    lastHeartbeatTime:
                      description: When the kubelet had last reported, at the time of this copy.
                      format: date-time
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              currentStatus:
                description: Its phase.
                properties:
                  lastUpdateTime:
                    description: When the phase last changed.
                    format: date-time
                    type: string
                  phase:
                    description: >-
                      Where it is in its life, such as `Pending`, `Running` or `Unknown`. Empty at
                      first.
                    type: string
                  preserveExpiryTime:
                    description: Until when it is kept for inspection.
                    format: date-time
                    type: string
                  timeoutActive:
                    description: Whether it waits for its Node to join.
                    type: boolean
                type: object
              lastKnownState:
                description: The driver's step state.
                type: string
              lastOperation:
                description: What was last done for it, or what it waits for.
                properties:
                  description:
                    description: What has happened, or what is waited for and until when.
                    type: string
                  errorCode:
                    description: The driver's code for a failure, such as `ResourceExhausted`.
                    type: string
                  lastUpdateTime:
                    description: When it last changed.
                    format: date-time
                    type: string
                  state:
                    description: "`Processing`, `Successful` or `Failed`."
                    type: string
                  type:
                    description: Such as `Create`, `HealthCheck` or `Delete`.
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinesets.machine.sapcloud.io
spec:
  group: machine.sapcloud.io
  names:
    kind: MachineSet
    listKind: MachineSetList
    plural: machinesets
    shortNames:
    - mcs
    singular: machineset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A number of Machines from one template.
        properties:
          apiVersion:
            description: machine.sapcloud.io/v1alpha1
            type: string
          kind:
            description: MachineSet
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            properties:
              autoPreserveFailedMachineMax:
                description: How many failed Machines are preserved unasked.
                format: int32
                type: integer
              machineClass:
                description: "Unused: the template names the class."
                properties:
                  apiGroup:
                    description: Unused.
                    type: string
                  kind:
                    description: "`MachineClass`."
                    type: string
                  name:
                    description: The name of a class in the same namespace.
                    type: string
                type: object
              minReadySeconds:
                description: Stored, with no effect on availability.
                format: int32
                type: integer
              replicas:
                description: How many Machines there are to be.
                format: int32
                type: integer
              selector:
                description: Selects its Machines, and must match the template's labels.
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          type: string
                        values:
                          description: For `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be there, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              template:
                description: What Machines are made from.
                properties:
                  metadata:
                    description: The labels, annotations and finalizers of each Machine.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The spec of each Machine. Timeouts are Go durations such as `20m`.
                    properties:
                      class:
                        description: The MachineClass that its VM is made from.
                        properties:
                          apiGroup:
                            description: Unused.
                            type: string
                          kind:
                            description: "`MachineClass`."
                            type: string
                          name:
                            description: The name of a class in the same namespace.
                            type: string
                        type: object
                      creationTimeout:
                        description: How long its Node may take to join before it fails.
                        type: string
                      disableHealthTimeout:
                        description: Keeps it however long its Node is unhealthy.
                        type: boolean
                      drainTimeout:
                        description: How long a drain waits for pods and budgets before it is forced.
                        type: string
                      healthTimeout:
                        description: How long its Node may be unhealthy before it fails.
                        type: string
                      inPlaceUpdateTimeout:
                        description: How long an in-place update may take.
                        type: string
                      machinePreserveTimeout:
                        description: How long it is kept for inspection, once it is preserved.
                        type: string
                      maxEvictRetries:
                        description: After this many refusals by a budget, 20 s apart, a pod is deleted.
                        format: int32
                        type: integer
                      nodeConditions:
                        description: The Node conditions that mean ill health, separated by commas.
                        type: string
                      nodeTemplate:
                        description: Labels, annotations and taints that are kept on the Node.
                        properties:
                          metadata:
                            description: Labels and annotations that are kept on the Node.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: A Node's spec, of which only the taints are applied.
                            properties:
                              configSource:
                                description: Not applied.
                                properties:
                                  configMap:
                                    description: Not applied.
                                    properties:
                                      kubeletConfigKey:
                                        description: Not applied.
                                        type: string
                                      name:
                                        description: Not applied.
                                        type: string
                                      namespace:
                                        description: Not applied.
                                        type: string
                                      resourceVersion:
                                        description: Not applied.
                                        type: string
                                      uid:
                                        description: Not applied.
                                        type: string
                                    required:
                                    - namespace
                                    - name
                                    - kubeletConfigKey
                                    type: object
                                type: object
                              externalID:
                                description: Not applied.
                                type: string
                              podCIDR:
                                description: Not applied.
                                type: string
                              podCIDRs:
                                description: Not applied.
                                items:
                                  type: string
                                type: array
                              providerID:
                                description: Not applied.
                                type: string
                              taints:
                                description: Kept on the Node. Those of others are left.
                                items:
                                  properties:
                                    effect:
                                      description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                                      type: string
                                    key:
                                      description: What a toleration names.
                                      type: string
                                    timeAdded:
                                      description: When it was put on the Node.
                                      format: date-time
                                      type: string
                                    value:
                                      description: What a toleration may ask for besides.
                                      type: string
                                  required:
                                  - key
                                  - effect
                                  type: object
                                type: array
                              unschedulable:
                                description: Not applied.
                                type: boolean
                            type: object
                        type: object
                      providerID:
                        description: The cloud's name for the VM, set by the controller.
                        type: string
                    type: object
                type: object
            type: object
          status:
            description: What the controller has found.
            properties:
              autoPreserveFailedMachineCount:
                description: Those that the set has preserved unasked.
                format: int32
                type: integer
              availableReplicas:
                description: Those that are `Running` or `Available`.
                format: int32
                type: integer
              failedMachines:
                description: Those whose last operation has failed.
                items:
                  description: A Machine whose last operation failed.
                  properties:
                    lastOperation:
                      description: What has failed.
                      properties:
                        description:
                          description: What has happened, or what is waited for and until when.
                          type: string
                        errorCode:
                          description: The driver's code for a failure, such as `ResourceExhausted`.
                          type: string
                        lastUpdateTime:
                          description: When it last changed.
                          format: date-time
                          type: string
                        state:
                          description: "`Processing`, `Successful` or `Failed`."
                          type: string
                        type:
                          description: Such as `Create`, `HealthCheck` or `Delete`.
                          type: string
                      type: object
                    name:
                      description: The Machine's name.
                      type: string
                    ownerRef:
                      description: The name of its set.
                      type: string
                    providerID:
                      description: The cloud's name for its VM.
                      type: string
                  type: object
                type: array
              fullyLabeledReplicas:
                description: Those that have all labels of the template.
                format: int32
                type: integer
              lastOperation:
                description: Why replacements back off, if they do.
                properties:
                  description:
                    description: What has happened, or what is waited for and until when.
                    type: string
                  errorCode:
                    description: The driver's code for a failure, such as `ResourceExhausted`.
                    type: string
                  lastUpdateTime:
                    description: When it last changed.
                    format: date-time
                    type: string
                  state:
                    description: "`Processing`, `Successful` or `Failed`."
                    type: string
                  type:
                    description: Such as `Create`, `HealthCheck` or `Delete`.
                    type: string
                type: object
              machineSetCondition:
                description: Any freeze, and any refusal to create or delete a Machine.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              observedGeneration:
                description: The generation that the controller has taken up.
                format: int64
                type: integer
              preservedFailedReplicas:
                description: Those that have failed and are kept for inspection.
                format: int32
                type: integer
              readyReplicas:
                description: Those that are `Running`.
                format: int32
                type: integer
              replicas:
                description: All its Machines, also those that have failed or are being deleted.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinedeployments.machine.sapcloud.io
spec:
  group: machine.sapcloud.io
  names:
    kind: MachineDeployment
    listKind: MachineDeploymentList
    plural: machinedeployments
    shortNames:
    - mcd
    singular: machinedeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.updatedReplicas
      name: Up-to-date
      type: integer
    - jsonPath: .status.availableReplicas
      name: Available
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A pool of Machines that rolls from one template to the next.
        properties:
          apiVersion:
            description: machine.sapcloud.io/v1alpha1
            type: string
          kind:
            description: MachineDeployment
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            properties:
              autoPreserveFailedMachineMax:
                description: How many failed Machines of a set are preserved unasked.
                format: int32
                type: integer
              minReadySeconds:
                description: Copied to the current set, with no effect on availability.
                format: int32
                type: integer
              paused:
                description: Stops rollouts, and replacements for age and drift. Scaling and repairs go on.
                type: boolean
              progressDeadlineSeconds:
                description: >-
                  How long a rollout may make no progress before its status says so. Unset is for
                  ever.
                format: int32
                type: integer
              replicas:
                description: How many Machines there are to be.
                format: int32
                type: integer
              revisionHistoryLimit:
                description: How many empty old sets are kept. Unset keeps all.
                format: int32
                type: integer
              rollbackTo:
                description: Asks for the template of an earlier revision. The controller removes it.
                properties:
                  revision:
                    description: 0 means the one before the current.
                    format: int64
                    type: integer
                type: object
              selector:
                description: Selects its sets and Machines, and must match the template's labels.
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          type: string
                        values:
                          description: For `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be there, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              strategy:
                description: How a rollout goes. Unset rolls one Machine at a time, the new one first.
                properties:
                  inPlaceUpdate:
                    description: The bounds of an update that keeps the VMs.
                    properties:
                      maxSurge:
                        description: "How many Machines there may be beyond `replicas`: a count, or a percentage rounded up."
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: "How many of `replicas` may be unavailable: a count, or a percentage rounded down."
                        x-kubernetes-int-or-string: true
                      orchestrationType:
                        description: "Who selects the Nodes: `Auto` for the controller, `Manual` for you."
                        type: string
                    type: object
                  rollingUpdate:
                    description: The bounds of a rolling update, which also hold for replacements.
                    properties:
                      maxSurge:
                        description: "How many Machines there may be beyond `replicas`: a count, or a percentage rounded up."
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: "How many of `replicas` may be unavailable: a count, or a percentage rounded down."
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    description: "`RollingUpdate`, `InPlaceUpdate` or `Recreate`."
                    type: string
                type: object
              template:
                description: What Machines are made from. A new class, label or annotation begins a rollout.
                properties:
                  metadata:
                    description: The labels, annotations and finalizers of each Machine.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The spec of each Machine. Timeouts are Go durations such as `20m`.
                    properties:
                      class:
                        description: The MachineClass that its VM is made from.
                        properties:
                          apiGroup:
                            description: Unused.
                            type: string
                          kind:
                            description: "`MachineClass`."
                            type: string
                          name:
                            description: The name of a class in the same namespace.
                            type: string
                        type: object
                      creationTimeout:
                        description: How long its Node may take to join before it fails.
                        type: string
                      disableHealthTimeout:
                        description: Keeps it however long its Node is unhealthy.
                        type: boolean
                      drainTimeout:
                        description: How long a drain waits for pods and budgets before it is forced.
                        type: string
                      healthTimeout:
                        description: How long its Node may be unhealthy before it fails.
                        type: string
                      inPlaceUpdateTimeout:
                        description: How long an in-place update may take.
                        type: string
                      machinePreserveTimeout:
                        description: How long it is kept for inspection, once it is preserved.
                        type: string
                      maxEvictRetries:
                        description: After this many refusals by a budget, 20 s apart, a pod is deleted.
                        format: int32
                        type: integer
                      nodeConditions:
                        description: The Node conditions that mean ill health, separated by commas.
                        type: string
                      nodeTemplate:
                        description: Labels, annotations and taints that are kept on the Node.
                        properties:
                          metadata:
                            description: Labels and annotations that are kept on the Node.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: A Node's spec, of which only the taints are applied.
                            properties:
                              configSource:
                                description: Not applied.
                                properties:
                                  configMap:
                                    description: Not applied.
                                    properties:
                                      kubeletConfigKey:
                                        description: Not applied.
                                        type: string
                                      name:
                                        description: Not applied.
                                        type: string
                                      namespace:
                                        description: Not applied.
                                        type: string
                                      resourceVersion:
                                        description: Not applied.
                                        type: string
                                      uid:
                                        description: Not applied.
                                        type: string
                                    required:
                                    - namespace
                                    - name
                                    - kubeletConfigKey
                                    type: object
                                type: object
                              externalID:
                                description: Not applied.
                                type: string
                              podCIDR:
                                description: Not applied.
                                type: string
                              podCIDRs:
                                description: Not applied.
                                items:
                                  type: string
                                type: array
                              providerID:
                                description: Not applied.
                                type: string
                              taints:
                                description: Kept on the Node. Those of others are left.
                                items:
                                  properties:
                                    effect:
                                      description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                                      type: string
                                    key:
                                      description: What a toleration names.
                                      type: string
                                    timeAdded:
                                      description: When it was put on the Node.
                                      format: date-time
                                      type: string
                                    value:
                                      description: What a toleration may ask for besides.
                                      type: string
                                  required:
                                  - key
                                  - effect
                                  type: object
                                type: array
                              unschedulable:
                                description: Not applied.
                                type: boolean
                            type: object
                        type: object
                      providerID:
                        description: The cloud's name for the VM, set by the controller.
                        type: string
                    type: object
                type: object
            required:
            - template
            type: object
          status:
            description: What the controller has found.
            properties:
              availableReplicas:
                description: Those that are `Running` or `Available`.
                format: int32
                type: integer
              collisionCount:
                description: How often the name for a new set was taken.
                format: int32
                type: integer
              conditions:
                description: >-
                  Its availability and progress, and any hold, replacement, drift, outage or
                  freeze.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: When it was last written.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              failedMachines:
                description: Those whose last operation has failed.
                items:
                  description: A Machine whose last operation failed.
                  properties:
                    lastOperation:
                      description: What has failed.
                      properties:
                        description:
                          description: What has happened, or what is waited for and until when.
                          type: string
                        errorCode:
                          description: The driver's code for a failure, such as `ResourceExhausted`.
                          type: string
                        lastUpdateTime:
                          description: When it last changed.
                          format: date-time
                          type: string
                        state:
                          description: "`Processing`, `Successful` or `Failed`."
                          type: string
                        type:
                          description: Such as `Create`, `HealthCheck` or `Delete`.
                          type: string
                      type: object
                    name:
                      description: The Machine's name.
                      type: string
                    ownerRef:
                      description: The name of its set.
                      type: string
                    providerID:
                      description: The cloud's name for its VM.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that the controller has taken up.
                format: int64
                type: integer
              preservedFailedReplicas:
                description: Those that have failed and are kept for inspection.
                format: int32
                type: integer
              readyReplicas:
                description: Those that are `Running`.
                format: int32
                type: integer
              replicas:
                description: All its Machines, also those that have failed or are being deleted.
                format: int32
                type: integer
              unavailableReplicas:
                description: How many its sets want beyond those that are available.
                format: int32
                type: integer
              updatedReplicas:
                description: Those that have the present template.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
