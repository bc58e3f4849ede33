{{- /* One ConfigMap serves both Grafana's sidecar, which finds it by label, and the chart's own Grafana. */ -}}
{{- $monitoring := .Values.monitoring }}
{{- if or $monitoring.dashboards.enabled (and $monitoring.enabled $monitoring.grafana.enabled) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubereduce.dashboards" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "kubereduce.labels" . | nindent 4 }}
    {{- if $monitoring.dashboards.enabled }}
    {{- range $name, $value := $monitoring.dashboards.labels }}
    {{ $name | quote }}: {{ $value | quote }}
    {{- end }}
    {{- end }}
data: {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
