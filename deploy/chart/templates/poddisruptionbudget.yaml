{{- if and (not .Values.target.rbacOnly) (dig "podDisruptionBudget" "enabled" true .Values.AsMap) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rootstock.selector" . | nindent 6 }}
{{- end }}
