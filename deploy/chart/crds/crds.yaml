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
            type: string
          credentialsSecretRef:
            description: Its keys win over those of `secretRef`.
            properties:
              name:
                type: string
              namespace:
                type: string
            type: object
            x-kubernetes-map-type: atomic
          kind:
            type: string
          metadata:
            type: object
          nodeTemplate:
            description: What the autoscaler assumes of a Node of this class.
            properties:
              architecture:
                type: string
              capacity:
                additionalProperties:
                  pattern: ^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$
                  x-kubernetes-int-or-string: true
                type: object
              instanceType:
                type: string
              region:
                type: string
              virtualCapacity:
                additionalProperties:
                  pattern: ^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$
                  x-kubernetes-int-or-string: true
                description: Added to the capacity of each Node.
                type: object
              zone:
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
                type: string
              namespace:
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One VM and the Node on it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Timeouts are Go durations such as `20m`, and override the controller's flags.
            properties:
              class:
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                type: object
              creationTimeout:
                type: string
              disableHealthTimeout:
                type: boolean
              drainTimeout:
                type: string
              healthTimeout:
                type: string
              inPlaceUpdateTimeout:
                type: string
              machinePreserveTimeout:
                type: string
              maxEvictRetries:
                format: int32
                type: integer
              nodeConditions:
                description: The Node conditions that mean ill health, separated by commas.
                type: string
              nodeTemplate:
                description: Labels, annotations and taints that are kept on the Node.
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: A Node's spec, of which only the taints are applied.
                    properties:
                      configSource:
                        properties:
                          configMap:
                            properties:
                              kubeletConfigKey:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              resourceVersion:
                                type: string
                              uid:
                                type: string
                            required:
                            - namespace
                            - name
                            - kubeletConfigKey
                            type: object
                        type: object
                      externalID:
                        type: string
                      podCIDR:
                        type: string
                      podCIDRs:
                        items:
                          type: string
                        type: array
                      providerID:
                        type: string
                      taints:
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            timeAdded:
                              format: date-time
                              type: string
                            value:
                              type: string
                          required:
                          - key
                          - effect
                          type: object
                        type: array
                      unschedulable:
                        type: boolean
                    type: object
                type: object
              providerID:
                description: The cloud's name for the VM, set by the controller.
                type: string
            type: object
          status:
            properties:
              addresses:
                items:
                  properties:
                    address:
                      type: string
                    type:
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
                      format: date-time
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              currentStatus:
                properties:
                  lastUpdateTime:
                    description: When the phase last changed.
                    format: date-time
                    type: string
                  phase:
                    type: string
                  preserveExpiryTime:
                    format: date-time
                    type: string
                  timeoutActive:
                    type: boolean
                type: object
              lastKnownState:
                description: The driver's step state.
                type: string
              lastOperation:
                properties:
                  description:
                    type: string
                  errorCode:
                    type: string
                  lastUpdateTime:
                    format: date-time
                    type: string
                  state:
                    type: string
                  type:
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
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              autoPreserveFailedMachineMax:
                description: How many failed Machines are preserved unasked.
                format: int32
                type: integer
              machineClass:
                description: "Unused: the template names the class."
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                type: object
              minReadySeconds:
                description: Stored, with no effect on availability.
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              selector:
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              template:
                description: What a set makes its Machines from.
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Timeouts are Go durations such as `20m`, and override the controller's flags.
                    properties:
                      class:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                        type: object
                      creationTimeout:
                        type: string
                      disableHealthTimeout:
                        type: boolean
                      drainTimeout:
                        type: string
                      healthTimeout:
                        type: string
                      inPlaceUpdateTimeout:
                        type: string
                      machinePreserveTimeout:
                        type: string
                      maxEvictRetries:
                        format: int32
                        type: integer
                      nodeConditions:
                        description: The Node conditions that mean ill health, separated by commas.
                        type: string
                      nodeTemplate:
                        description: Labels, annotations and taints that are kept on the Node.
                        properties:
                          metadata:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: A Node's spec, of which only the taints are applied.
                            properties:
                              configSource:
                                properties:
                                  configMap:
                                    properties:
                                      kubeletConfigKey:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      resourceVersion:
                                        type: string
                                      uid:
                                        type: string
                                    required:
                                    - namespace
                                    - name
                                    - kubeletConfigKey
                                    type: object
                                type: object
                              externalID:
                                type: string
                              podCIDR:
                                type: string
                              podCIDRs:
                                items:
                                  type: string
                                type: array
                              providerID:
                                type: string
                              taints:
                                items:
                                  properties:
                                    effect:
                                      type: string
                                    key:
                                      type: string
                                    timeAdded:
                                      format: date-time
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - key
                                  - effect
                                  type: object
                                type: array
                              unschedulable:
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
            properties:
              autoPreserveFailedMachineCount:
                format: int32
                type: integer
              availableReplicas:
                format: int32
                type: integer
              failedMachines:
                items:
                  description: A Machine whose last operation failed.
                  properties:
                    lastOperation:
                      properties:
                        description:
                          type: string
                        errorCode:
                          type: string
                        lastUpdateTime:
                          format: date-time
                          type: string
                        state:
                          type: string
                        type:
                          type: string
                      type: object
                    name:
                      type: string
                    ownerRef:
                      description: The name of its set.
                      type: string
                    providerID:
                      type: string
                  type: object
                type: array
              fullyLabeledReplicas:
                format: int32
                type: integer
              lastOperation:
                properties:
                  description:
                    type: string
                  errorCode:
                    type: string
                  lastUpdateTime:
                    format: date-time
                    type: string
                  state:
                    type: string
                  type:
                    type: string
                type: object
              machineSetCondition:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              preservedFailedReplicas:
                format: int32
                type: integer
              readyReplicas:
                format: int32
                type: integer
              replicas:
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
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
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
                type: boolean
              progressDeadlineSeconds:
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              revisionHistoryLimit:
                description: How many empty old sets are kept. Unset keeps all.
                format: int32
                type: integer
              rollbackTo:
                properties:
                  revision:
                    description: 0 means the one before the current.
                    format: int64
                    type: integer
                type: object
              selector:
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              strategy:
                properties:
                  inPlaceUpdate:
                    properties:
                      maxSurge:
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                      orchestrationType:
                        type: string
                    type: object
                  rollingUpdate:
                    properties:
                      maxSurge:
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    type: string
                type: object
              template:
                description: What a set makes its Machines from.
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Timeouts are Go durations such as `20m`, and override the controller's flags.
                    properties:
                      class:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                        type: object
                      creationTimeout:
                        type: string
                      disableHealthTimeout:
                        type: boolean
                      drainTimeout:
                        type: string
                      healthTimeout:
                        type: string
                      inPlaceUpdateTimeout:
                        type: string
                      machinePreserveTimeout:
                        type: string
                      maxEvictRetries:
                        format: int32
                        type: integer
                      nodeConditions:
                        description: The Node conditions that mean ill health, separated by commas.
                        type: string
                      nodeTemplate:
                        description: Labels, annotations and taints that are kept on the Node.
                        properties:
                          metadata:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: A Node's spec, of which only the taints are applied.
                            properties:
                              configSource:
                                properties:
                                  configMap:
                                    properties:
                                      kubeletConfigKey:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      resourceVersion:
                                        type: string
                                      uid:
                                        type: string
                                    required:
                                    - namespace
                                    - name
                                    - kubeletConfigKey
                                    type: object
                                type: object
                              externalID:
                                type: string
                              podCIDR:
                                type: string
                              podCIDRs:
                                items:
                                  type: string
                                type: array
                              providerID:
                                type: string
                              taints:
                                items:
                                  properties:
                                    effect:
                                      type: string
                                    key:
                                      type: string
                                    timeAdded:
                                      format: date-time
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - key
                                  - effect
                                  type: object
                                type: array
                              unschedulable:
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
            properties:
              availableReplicas:
                format: int32
                type: integer
              collisionCount:
                format: int32
                type: integer
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    lastUpdateTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              failedMachines:
                items:
                  description: A Machine whose last operation failed.
                  properties:
                    lastOperation:
                      properties:
                        description:
                          type: string
                        errorCode:
                          type: string
                        lastUpdateTime:
                          format: date-time
                          type: string
                        state:
                          type: string
                        type:
                          type: string
                      type: object
                    name:
                      type: string
                    ownerRef:
                      description: The name of its set.
                      type: string
                    providerID:
                      type: string
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              preservedFailedReplicas:
                format: int32
                type: integer
              readyReplicas:
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              unavailableReplicas:
                format: int32
                type: integer
              updatedReplicas:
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
