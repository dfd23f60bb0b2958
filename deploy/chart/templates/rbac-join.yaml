{{- if and .Values.rbac.create (include "rootstock.isInTarget" .) (dig "join" "approveCertificates" true .Values.AsMap) }}
{{- /* Bound to rootstock's own group, so that nobody else's tokens gain a right. */}}
{{- $requests := "system:certificates.k8s.io:certificatesigningrequests" }}
{{- range list
  (list "request" "system:node-bootstrapper" "system:bootstrappers:rootstock")
  (list "approve" (print $requests ":nodeclient") "system:bootstrappers:rootstock")
  (list "renew" (print $requests ":selfnodeclient") "system:nodes")
}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rootstock:{{ $.Release.Namespace }}:{{ index . 0 }}-certificates
  labels:
    {{- include "rootstock.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ index . 1 }}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ index . 2 }}
{{- end }}
{{- end }}
