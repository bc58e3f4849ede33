#!/bin/bash
# Installs the chart and runs the word count, on a cluster that can already get the image.
#   scripts/example.sh IMAGE:TAG [NAMESPACE [TEXT]]      TEXT is a file or folder; the default is the README
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
image=$1 namespace=${2:-default} text=${3:-$root/README.md}
kubereduce=${KUBEREDUCE:-$root/.venv/bin/kubereduce}

helm upgrade --install -n "$namespace" kubereduce "$root/charts/kubereduce" --hide-notes \
  --set "image.repository=${image%:*}" --set-string "image.tag=${image##*:}"
kubectl wait --for=condition=Established crd/dfsclusters.kubereduce.dev crd/mapreducejobs.kubereduce.dev
kubectl apply -n "$namespace" -f "$root/manifests/cluster.yaml"
kubectl wait -n "$namespace" --for=condition=Ready dfscluster/dfs --timeout=10m

# What an earlier run left.
kubectl delete -n "$namespace" mapreducejob/wordcount --ignore-not-found
"$kubereduce" fs rm -n "$namespace" -r -f /out/wordcount

if "$kubereduce" fs stat -n "$namespace" /books >/dev/null 2>&1; then
  echo "Counting what is in /books already; $text is not stored."
else
  "$kubereduce" fs put -n "$namespace" "$text" "/books/$(basename "$text")"
fi
kubectl apply -n "$namespace" -f "$root/manifests/wordcount.yaml"
kubectl wait -n "$namespace" --for=condition=Complete mapreducejob/wordcount --timeout=10m
kubectl get -n "$namespace" dfscluster,mapreducejob
"$kubereduce" fs cat -n "$namespace" '/out/wordcount/part-*' | sort -k2,2nr | sed -n 1,10p
