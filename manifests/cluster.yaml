# Every field has a default, shown here. `kubectl explain dfscluster.spec` lists the rest.
apiVersion: kubereduce.dev/v1alpha1
kind: DFSCluster
metadata:
  name: dfs
spec:
  replication: 3
  chunkSize: 64Mi
  rackLabel: topology.kubernetes.io/zone
  masters:
    replicas: 3
    storage: {size: 4Gi}
  chunkservers:
    replicas: 4
    storage: {size: 10Gi}
