# The control plane's node is tainted, so the four workers hold all the data.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - {role: worker, labels: {topology.kubernetes.io/zone: rack-a}}
  - {role: worker, labels: {topology.kubernetes.io/zone: rack-b}}
  - {role: worker, labels: {topology.kubernetes.io/zone: rack-a}}
  - {role: worker, labels: {topology.kubernetes.io/zone: rack-b}}
