{{- /* What `kubereduce submit`, `fs` and `job` need. Of the Secrets it opens only the client certificates. */ -}}
{{- $name := printf "%s-user" (include "kubereduce.fullname" .) }}
{{- range $namespace := include "kubereduce.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [kubereduce.dev], resources: [dfsclusters], verbs: [get, list, watch]}
  - {apiGroups: [kubereduce.dev], resources: [mapreducejobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames:
      {{- range $.Values.userClusters }}
      - {{ . }}-client-tls
      {{- end }}
{{- with $.Values.users }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
