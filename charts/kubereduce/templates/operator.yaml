apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kubereduce.fullname" . }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubereduce.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "kubereduce.selector" . | nindent 6 }}
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        {{- include "kubereduce.labels" . | nindent 8 }}
        app.kubernetes.io/component: operator
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- merge (dict) .Values.podAnnotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9090") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubereduce.fullname" . }}-operator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "kubereduce.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, kubereduce_operator]
          args:
            - --image={{ include "kubereduce.image" . }}
            - --pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --pull-secret={{ . }}
            {{- end }}
            {{- range include "kubereduce.namespaces" . | fromJsonArray }}
            - --namespace={{ . }}
            {{- end }}
            - --pod={{ .Release.Namespace }}/$(POD_NAME)
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: KUBEREDUCE_LOG_LEVEL
              value: {{ .Values.logLevel }}
          ports:
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
