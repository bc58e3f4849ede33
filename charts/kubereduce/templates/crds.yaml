{{- /* Helm never upgrades what is in crds/, so these are templates. */ -}}
{{- if and .Values.crds.install (not (include "kubereduce.otherCrdOwner" .)) }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
