# One image runs the operator, the masters, the chunkservers and the workers.
image:
  repository: kubereduce
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets, which must exist in each watched namespace

# Where DFSClusters and their jobs may live. The default is the release's own namespace.
watchNamespaces: []

crds:
  # Install and upgrade the CustomResourceDefinitions, unless another release owns them.
  # They stay after `helm uninstall`, and so do all DFSClusters.
  install: true

# Subjects to bind to the Role that `kubereduce submit`, `fs` and `job` need, such as {kind: Group, name: analysts}.
users: []
# The DFSClusters whose files that Role opens.
userClusters: [dfs]

logLevel: info
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations:  # leave a lost node after 30 s, not 300: no worker is replaced meanwhile
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
affinity: {}
priorityClassName: ""

monitoring:
  # Run a Prometheus and a Grafana, for a cluster that has none. Their data goes when their pods do.
  enabled: false
  scrapeInterval: 15s
  nodeSelector: {}
  tolerations: []
  prometheus:
    image: quay.io/prometheus/prometheus:v3.5.0
    retention: 7d  # or 1 GB, whichever comes first
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
  grafana:
    enabled: true
    image: docker.io/grafana/grafana:12.3.2
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
  # A PodMonitor and a PrometheusRule. kube-prometheus-stack takes those labelled `release: ITS-NAME`.
  prometheusOperator:
    enabled: false
    labels: {}
  # The dashboards, as a ConfigMap with the label that Grafana's sidecar looks for.
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}
