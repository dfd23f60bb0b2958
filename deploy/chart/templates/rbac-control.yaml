{{- if and .Values.rbac.create (not .Values.target.rbacOnly) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
rules:
  - apiGroups: [machine.sapcloud.io]
    resources: [machines, machinesets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [machine.sapcloud.io]
    resources: [machinedeployments, machineclasses]
    verbs: [get, list, watch, patch]
  - apiGroups: [machine.sapcloud.io]
    resources: [machines/status, machinesets/status, machinedeployments/status]
    verbs: [patch]
  # Where owner references are enforced, as on OpenShift, setting one takes this.
  - apiGroups: [machine.sapcloud.io]
    resources: [machinesets/finalizers, machinedeployments/finalizers]
    verbs: [update]
  # Credentials and user data, and the finalizer that keeps them while Machines need them.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [machine-controller-manager, machine-controller]
    verbs: [get, watch, update]
  {{- if and .Values.rbac.driverConfigMaps (eq (include "rootstock.driverNamespace" .) .Release.Namespace) }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Each driver's last good revisions.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machine-controller-manager
{{ include "rootstock.subjects" . }}
{{- end }}
