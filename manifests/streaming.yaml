# Hadoop Streaming commands and settings. First store some text: kubereduce fs put FOLDER /books
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: streaming
spec:
  input: {paths: [/books]}
  output: {path: /out/streaming}
  code:
    streaming:
      mapper: tr -s ' ' '\n'
      reducer: uniq -c
  settings:
    mapreduce.job.reduces: "2"
  env: {LC_ALL: C}
