{{- define "kubereduce.prometheus.files" -}}
prometheus.yaml: |
  global:
    scrape_interval: {{ .Values.monitoring.scrapeInterval }}
    evaluation_interval: {{ .Values.monitoring.scrapeInterval }}
  rule_files: [rules.yaml]
  scrape_configs:
    - job_name: kubereduce
      kubernetes_sd_configs:
        - role: pod
          namespaces:
            names: {{ include "kubereduce.monitoring.namespaces" . }}
          selectors:
            - {role: pod, label: app.kubernetes.io/part-of=kubereduce}
      relabel_configs:
        - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
        - {source_labels: [__meta_kubernetes_pod_phase], regex: Running, action: keep}
        - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
        - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
rules.yaml: | {{- .Files.Get "alerts/rules.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.enabled }}
{{- $name := include "kubereduce.prometheus" . }}
{{- $values := .Values.monitoring.prometheus }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
{{- range include "kubereduce.monitoring.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
data: {{- include "kubereduce.prometheus.files" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "kubereduce.selector" . | nindent 4 }}
    app.kubernetes.io/component: prometheus
  ports:
    - {name: http, port: 9090, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "kubereduce.selector" . | nindent 6 }}
      app.kubernetes.io/component: prometheus
  template:
    metadata:
      labels:
        {{- include "kubereduce.selector" . | nindent 8 }}
        app.kubernetes.io/component: prometheus
      annotations:
        checksum/files: {{ include "kubereduce.prometheus.files" . | sha256sum }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext: {{- include "kubereduce.monitoring.podSecurity" 65534 | nindent 8 }}
      {{- include "kubereduce.monitoring.placement" . | nindent 6 }}
      containers:
        - name: prometheus
          image: {{ $values.image | quote }}
          imagePullPolicy: IfNotPresent
          args:
            - --config.file=/etc/prometheus/prometheus.yaml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time={{ $values.retention }}
            - --storage.tsdb.retention.size=1GB
          ports:
            - {name: http, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "kubereduce.monitoring.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: files, mountPath: /etc/prometheus, readOnly: true}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: files, configMap: {name: {{ $name }}}}
        - {name: data, emptyDir: {}}
{{- end }}
