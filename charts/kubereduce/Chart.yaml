apiVersion: v2
name: kubereduce
description: MapReduce and a GFS-style file system, in Python, native to Kubernetes
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
