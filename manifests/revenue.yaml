# Code from a ConfigMap, Parquet in, CSV out, and resources. First, with the data of examples/make_data.py:
#   kubectl create configmap revenue --from-file examples/revenue_batch.py
#   kubereduce fs put examples/data/sales.parquet /sales.parquet
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: revenue
spec:
  input: {paths: [/sales.parquet], format: parquet}
  output: {path: /out/revenue, format: csv}
  code:
    configMap: {name: revenue, key: revenue_batch.py}
  reducers: 1
  memory: 256Mi
  resources:
    requests: {cpu: 250m}
