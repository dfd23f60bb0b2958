{{- if not .Values.target.rbacOnly }}
apiVersion: v1
kind: Service
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "rootstock.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 10258
      targetPort: metrics
{{- end }}
