{{- define "kubereduce.fullname" -}}
{{- ternary .Release.Name (printf "%s-kubereduce" .Release.Name) (contains "kubereduce" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "kubereduce.selector" -}}
app.kubernetes.io/name: kubereduce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubereduce.labels" -}}
{{ include "kubereduce.selector" . }}
app.kubernetes.io/part-of: kubereduce
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The watched namespaces, as a JSON list. */}}
{{- define "kubereduce.namespaces" -}}
{{- .Values.watchNamespaces | default (list .Release.Namespace) | toJson -}}
{{- end }}

{{- define "kubereduce.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) -}}
{{- end }}

{{/* NAMESPACE/NAME of another release that owns the CRDs, or nothing. */}}
{{- define "kubereduce.otherCrdOwner" -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "dfsclusters.kubereduce.dev" -}}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" .Release.Name $crd -}}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" .Release.Namespace $crd -}}
{{- if or (ne $name .Release.Name) (ne $namespace .Release.Namespace) }}{{ $namespace }}/{{ $name }}{{ end -}}
{{- end }}
