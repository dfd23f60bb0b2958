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
  {{- if and .Values.target.rbacOnly .Values.target.subjects }}
  {{- toYaml .Values.target.subjects | nindent 2 }}
  {{- else }}
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- end }}

{{- define "rootstock.image" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default "" -}}
{{- if not (or (kindIs "string" .tag) (kindIs "invalid" .tag)) -}}
{{- $tag = toJson .tag -}}
{{- if contains "." $tag -}}
{{- fail (printf "put image.tag in quotes: as a number, %s and %s0 are the same" $tag $tag) -}}
{{- end -}}
{{- end -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ $tag | default $.Chart.AppVersion }}{{ end }}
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

{{/* `helm upgrade --reuse-values` hides newer defaults, so the templates have their own. */}}
{{- define "rootstock.tokenGroups" -}}
{{- $usual := list "system:bootstrappers:kubeadm:default-node-token" "system:bootstrappers:k3s:default-node-token" -}}
{{- $flag := get (.Values.flags | default dict) "bootstrap-token-auth-extra-groups" -}}
{{- $given := ternary $flag (list $flag) (kindIs "slice" $flag) | join "," | nospace | splitList "," -}}
{{- $groups := concat (list "system:bootstrappers:rootstock") (dig "join" "groups" $usual .Values.AsMap) $given | compact | uniq -}}
{{- range $groups -}}
{{- if not (regexMatch "^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$" .) -}}
{{- fail (printf "the API server refuses a token with the group %q: it must be system:bootstrappers:NAME, in lower case" .) -}}
{{- end -}}
{{- end -}}
{{ join "," $groups }}
{{- end }}

{{/* Not empty if the Nodes join the cluster that this release is in. */}}
{{- define "rootstock.isInTarget" -}}
{{- if or .Values.target.rbacOnly (not (include "rootstock.targetKubeconfig" .)) }}true{{ end }}
{{- end }}
