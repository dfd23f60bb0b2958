# Gardener's build of the cluster autoscaler, which keeps the pool `workers` at 1 to 5 Machines.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler, namespace: rootstock}
spec:
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cluster-autoscaler
          image: "@IMAGE@"
          command:
            - /cluster-autoscaler
            - --cloud-provider=mcm
            - --nodes=1:5:rootstock.workers
            - --startup-taint=node.machine.sapcloud.io/instance-not-ready
            - --namespace=rootstock
          env:
            - {name: CONTROL_NAMESPACE, value: rootstock}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: rootstock}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: rootstock}
rules:
  - apiGroups: [machine.sapcloud.io]
    resources: [machineclasses, machinesets]
    verbs: [get, list, watch]
  - apiGroups: [machine.sapcloud.io]
    resources: [machinedeployments, machines]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: ["", coordination.k8s.io]
    resources: [configmaps, leases]
    verbs: [create]
  - apiGroups: ["", coordination.k8s.io]
    resources: [configmaps, leases]
    resourceNames: [cluster-autoscaler, cluster-autoscaler-status]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: rootstock}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: rootstock}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "rootstock:cluster-autoscaler"}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - apiGroups: [apps, batch, policy]
    resources: [daemonsets, replicasets, statefulsets, jobs, poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io, resource.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "rootstock:cluster-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "rootstock:cluster-autoscaler"}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: rootstock}]
