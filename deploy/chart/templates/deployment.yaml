{{- if not .Values.target.rbacOnly }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rootstock.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "rootstock.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "rootstock.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $own := dict "kubectl.kubernetes.io/default-container" "machine-controller-manager" "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "driver-cache" }}
        {{- merge (dict) (.Values.podAnnotations | default dict) $own | toYaml | nindent 8 }}
    spec:
      serviceAccountName: machine-controller-manager
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- include "rootstock.podSecurityContext" . | nindent 8 }}
      {{- include "rootstock.placement" . | nindent 6 }}
      {{- with .Values.initContainers }}
      initContainers:
        {{- include "rootstock.otherContainers" . | nindent 8 }}
      {{- end }}
      containers:
        - name: machine-controller-manager
          image: {{ include "rootstock.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --namespace={{ .Release.Namespace }}
            - --control-kubeconfig=inClusterConfig
            - --target-kubeconfig={{ include "rootstock.targetKubeconfig" . }}
            - --port=10258
            - --provider-port=0
            - --driver-cache-dir=/var/cache/rootstock
            {{- if .Values.target.enabled }}
            - --bootstrap-token-auth-extra-groups={{ include "rootstock.tokenGroups" . }}
            {{- end }}
            {{- if and (include "rootstock.isInTarget" .) (not (get (.Values.flags | default dict) "target-kubeconfig")) }}
            - --own-node=$(ROOTSTOCK_NODE_NAME)
            - --own-pod=$(ROOTSTOCK_POD_NAME)
            {{- end }}
            {{- range $name, $value := omit (.Values.flags | default dict) "bootstrap-token-auth-extra-groups" }}
            {{- if has $name (list "namespace" "port") }}
            {{- fail (printf "flags.%s cannot be set: the chart's probes and roles depend on it" $name) }}
            {{- end }}
            {{- range ternary $value (list $value) (kindIs "slice" $value) }}
            - {{ printf "--%s=%s" $name (ternary (toString .) (toJson .) (kindIs "string" .)) | toJson }}
            {{- end }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 10258
          # On a starved Node it answers late, and a restart would only add to the work.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 25
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            {{- include "rootstock.securityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          env:
            - name: ROOTSTOCK_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ROOTSTOCK_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - name: driver-cache
              mountPath: /var/cache/rootstock
            {{- if and .Values.target.enabled .Values.target.kubeconfigSecret }}
            - name: target-kubeconfig
              mountPath: /etc/rootstock/target
              readOnly: true
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.extraContainers }}
        {{- include "rootstock.otherContainers" . | nindent 8 }}
        {{- end }}
      volumes:
        - name: driver-cache
          {{- .Values.driverCache | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- if and .Values.target.enabled .Values.target.kubeconfigSecret }}
        - name: target-kubeconfig
          secret:
            secretName: {{ .Values.target.kubeconfigSecret | quote }}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
