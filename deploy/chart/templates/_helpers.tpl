{{/* Upstream's pod labels, which Gardener and existing dashboards select by. */}}
{{- define "rootstock.selector" -}}
app: kubernetes
role: machine-controller-manager
{{- end }}

{{- define "rootstock.labels" -}}
{{ include "rootstock.selector" . }}
app.kubernetes.io/name: rootstock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The name is fixed: the cluster autoscaler looks for a Deployment of that name. */}}
{{- define "rootstock.metadata" -}}
name: machine-controller-manager
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rootstock.labels" . | nindent 2 }}
{{- end }}

{{- define "rootstock.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "rootstock.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "rootstock.targetKubeconfig" -}}
{{- if not .Values.target.enabled -}}
none
{{- else if .Values.target.kubeconfigSecret -}}
/etc/rootstock/target/kubeconfig
{{- end }}
{{- end }}

{{/* Of a repeated flag, the last counts. */}}
{{- define "rootstock.driverNamespace" -}}
{{- $flag := get (.Values.flags | default dict) "driver-namespace" -}}
{{ ternary $flag (list $flag) (kindIs "slice" $flag) | last | default .Release.Namespace }}
{{- end }}
