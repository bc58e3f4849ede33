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
tolerations: []
affinity: {}
priorityClassName: ""
