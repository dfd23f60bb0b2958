{{/* Takes the chart's fields and the user's, which replace them or, if null, remove them. */}}
{{- define "rootstock.overridden" -}}
{{- $fields := first . -}}
{{- range $name, $value := last . -}}
{{- $_ := set $fields $name $value -}}
{{- if kindIs "invalid" $value }}{{ $_ := unset $fields $name }}{{ end -}}
{{- end -}}
{{ toYaml $fields }}
{{- end }}

{{- define "rootstock.podSecurityContext" -}}
{{- $fields := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- /* OpenShift admits only IDs from the namespace's own range, and fills them in. */ -}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $fields = merge $fields (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) -}}
{{- end -}}
{{ include "rootstock.overridden" (list $fields .Values.podSecurityContext) }}
{{- end }}

{{- define "rootstock.restricted" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end }}

{{- define "rootstock.securityContext" -}}
{{- $fields := set (include "rootstock.restricted" . | fromYaml) "readOnlyRootFilesystem" true -}}
{{ include "rootstock.overridden" (list $fields .Values.securityContext) }}
{{- end }}

{{- define "rootstock.otherContainers" -}}
{{- $all := list -}}
{{- range . -}}
{{- $own := dict "securityContext" (include "rootstock.restricted" . | fromYaml) -}}
{{- $all = append $all (include "rootstock.overridden" (list $own .) | fromYaml) -}}
{{- end -}}
{{ toYaml $all }}
{{- end }}

{{- define "rootstock.usualAffinity" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{ include "rootstock.selector" . | fromYaml | toJson }}
{{- if include "rootstock.isInTarget" . }}
# There it outlives any of its Machines.
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
{{- end }}
{{- end }}

{{- define "rootstock.placement" -}}
affinity:
  {{- include "rootstock.overridden" (list (include "rootstock.usualAffinity" . | fromYaml) .Values.affinity) | nindent 2 }}
topologySpreadConstraints:
  {{- $zones := dict "maxSkew" 1 "topologyKey" "topology.kubernetes.io/zone" "whenUnsatisfiable" "ScheduleAnyway" }}
  {{- range .Values.topologySpreadConstraints | default (list $zones) }}
  {{- $selector := dict "labelSelector" (dict "matchLabels" (include "rootstock.selector" $ | fromYaml)) }}
  - {{ include "rootstock.overridden" (list $selector .) | fromYaml | toJson }}
  {{- end }}
tolerations:
  {{- if include "rootstock.isInTarget" . }}
  # Only rootstock removes this taint, so it cannot wait for that.
  - {key: node.machine.sapcloud.io/instance-not-ready, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- range .Values.tolerations }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
