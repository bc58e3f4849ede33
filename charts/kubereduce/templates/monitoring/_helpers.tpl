{{/* The namespaces that hold pods to scrape, as a JSON list: the watched ones and the operator's. */}}
{{- define "kubereduce.monitoring.namespaces" -}}
{{- append (include "kubereduce.namespaces" . | fromJsonArray) .Release.Namespace | uniq | toJson -}}
{{- end }}

{{- define "kubereduce.prometheus" -}}
{{- include "kubereduce.fullname" . | trunc 52 | trimSuffix "-" }}-prometheus
{{- end }}

{{- define "kubereduce.grafana" -}}
{{- include "kubereduce.fullname" . }}-grafana
{{- end }}

{{- define "kubereduce.dashboards" -}}
{{- include "kubereduce.fullname" . }}-dashboards
{{- end }}

{{/* What the restricted Pod Security level asks of a pod, given the image's user id. */}}
{{- define "kubereduce.monitoring.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "kubereduce.monitoring.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "kubereduce.monitoring.placement" -}}
imagePullSecrets:
  {{- range .Values.image.pullSecrets }}
  - name: {{ . | quote }}
  {{- else }} []
  {{- end }}
nodeSelector: {{ toJson .Values.monitoring.nodeSelector }}
tolerations: {{ toJson .Values.monitoring.tolerations }}
{{- end }}

{{- define "kubereduce.monitoring.notes" -}}
{{- if .Values.monitoring.enabled }}
{{- $n := .Release.Namespace }}
{{- if .Values.monitoring.grafana.enabled }}

Open the dashboards at http://localhost:3000/dashboards as admin, with the password that the first command prints:

  kubectl get secret -n {{ $n }} {{ include "kubereduce.grafana" . }} -o 'go-template={{ "{{.data.password | base64decode | println}}" }}'
  kubectl port-forward -n {{ $n }} service/{{ include "kubereduce.grafana" . }} 3000
{{- end }}

See the alerts at http://localhost:9090/alerts:

  kubectl port-forward -n {{ $n }} service/{{ include "kubereduce.prometheus" . }} 9090
{{- end }}
{{- end }}
