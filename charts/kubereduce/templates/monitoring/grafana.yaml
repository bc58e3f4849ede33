{{- define "kubereduce.grafana.files" -}}
datasources.yaml: |
  apiVersion: 1
  datasources:
    - name: Prometheus
      uid: prometheus
      type: prometheus
      access: proxy
      url: http://{{ include "kubereduce.prometheus" . }}:9090
      isDefault: true
      jsonData:
        timeInterval: {{ .Values.monitoring.scrapeInterval }}
dashboards.yaml: |
  apiVersion: 1
  providers:
    - name: kubereduce
      type: file
      options:
        path: /etc/kubereduce/dashboards
{{- end }}

{{- if and .Values.monitoring.enabled .Values.monitoring.grafana.enabled }}
{{- $name := include "kubereduce.grafana" . }}
{{- $values := .Values.monitoring.grafana }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
data:
  {{- /* An upgrade keeps the password that the install made. */}}
  password: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" (randAlphaNum 24 | b64enc) | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
data: {{- include "kubereduce.grafana.files" . | nindent 2 }}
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
    app.kubernetes.io/component: grafana
  ports:
    - {name: http, port: 3000, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "kubereduce.selector" . | nindent 6 }}
      app.kubernetes.io/component: grafana
  template:
    metadata:
      labels:
        {{- include "kubereduce.selector" . | nindent 8 }}
        app.kubernetes.io/component: grafana
      annotations:
        checksum/files: {{ include "kubereduce.grafana.files" . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{- include "kubereduce.monitoring.podSecurity" 472 | nindent 8 }}
      {{- include "kubereduce.monitoring.placement" . | nindent 6 }}
      containers:
        - name: grafana
          image: {{ $values.image | quote }}
          imagePullPolicy: IfNotPresent
          env:
            - name: GF_SECURITY_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
            - name: GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH
              value: /etc/kubereduce/dashboards/kubereduce-storage.json
            - {name: GF_ANALYTICS_REPORTING_ENABLED, value: "false"}
            - {name: GF_ANALYTICS_CHECK_FOR_UPDATES, value: "false"}
            - {name: GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES, value: "false"}
            - {name: GF_PLUGINS_PREINSTALL_DISABLED, value: "true"}
          ports:
            - {name: http, containerPort: 3000}
          readinessProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "kubereduce.monitoring.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: datasources, mountPath: /etc/grafana/provisioning/datasources, readOnly: true}
            - {name: providers, mountPath: /etc/grafana/provisioning/dashboards, readOnly: true}
            - {name: dashboards, mountPath: /etc/kubereduce/dashboards, readOnly: true}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: datasources
          configMap:
            name: {{ $name }}
            items: [{key: datasources.yaml, path: datasources.yaml}]
        - name: providers
          configMap:
            name: {{ $name }}
            items: [{key: dashboards.yaml, path: dashboards.yaml}]
        - name: dashboards
          configMap:
            name: {{ include "kubereduce.dashboards" . }}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
