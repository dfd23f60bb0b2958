{{- $namespace := include "rootstock.driverNamespace" . }}
{{- if and .Values.rbac.create (not .Values.target.rbacOnly) .Values.rbac.driverConfigMaps (ne $namespace .Release.Namespace) }}
{{- /* Several releases may share one driver namespace. */}}
{{- $name := printf "rootstock-drivers:%s" .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "rootstock.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Pull Secrets, and each driver's last good revisions.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "rootstock.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
{{ include "rootstock.subjects" . }}
{{- end }}
