{{- $name := printf "%s-operator" (include "kubereduce.fullname" .) }}
{{- $watched := include "kubereduce.namespaces" . | fromJsonArray }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:{{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}:{{ .Release.Namespace }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:{{ .Release.Namespace }}"}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- range $namespace := append $watched .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
rules:
  {{- if has $namespace $watched }}
  - {apiGroups: [kubereduce.dev], resources: [dfsclusters], verbs: [get, list, watch]}
  - {apiGroups: [kubereduce.dev], resources: [mapreducejobs], verbs: [get, list, watch, delete]}
  - {apiGroups: [kubereduce.dev], resources: [dfsclusters/status, mapreducejobs/status], verbs: [patch]}
  # For owner references that hold up a foreground deletion.
  - {apiGroups: [kubereduce.dev], resources: [dfsclusters/finalizers, mapreducejobs/finalizers], verbs: [update]}
  # To set an object's owner takes the right to delete it.
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  {{- else }}
  # Only to put the rack label on its own pod.
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
