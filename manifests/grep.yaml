# Parameters, limits and a lifetime. First store some text: kubereduce fs put FOLDER /books
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: grep
spec:
  input: {paths: ["/books/*.txt"]}
  output: {path: /out/grep}
  overwrite: true
  params: {pattern: "^[Tt]"}
  workers: 1
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 86400
  code:
    python: |
      import re

      from kubereduce import task

      PATTERN = re.compile(task.params["pattern"])


      def mapper(offset, line):
          if PATTERN.search(line):
              task.count("matches")
              yield None, line
