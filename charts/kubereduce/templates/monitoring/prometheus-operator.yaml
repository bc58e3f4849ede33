{{- /* For a cluster that already runs the Prometheus Operator. */ -}}
{{- with .Values.monitoring.prometheusOperator }}
{{- if .enabled }}
{{- $labels := merge (deepCopy .labels) (include "kubereduce.labels" $ | fromYaml) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "kubereduce.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: {{ include "kubereduce.monitoring.namespaces" $ }}
  selector:
    matchLabels:
      app.kubernetes.io/part-of: kubereduce
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $.Values.monitoring.scrapeInterval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kubereduce.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- $.Files.Get "alerts/rules.yaml" | nindent 2 }}
{{- end }}
{{- end }}
