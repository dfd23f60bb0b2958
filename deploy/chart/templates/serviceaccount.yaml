{{- if not (and .Values.target.rbacOnly .Values.target.subjects) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.target.rbacOnly }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: rootstock-target-token
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rootstock.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: machine-controller-manager
{{- end }}
{{- end }}
