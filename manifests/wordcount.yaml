# First store some text: kubereduce fs put FOLDER /books
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: wordcount
spec:
  cluster: dfs
  input: {paths: [/books], format: text}
  output: {path: /out/wordcount, format: text}
  code:
    python: |
      import re

      from kubereduce import Sum

      WORD = re.compile("[A-Za-z]+")


      def mapper(offset, line):
          for word in WORD.findall(line):
              yield word, 1


      reducer = Sum
