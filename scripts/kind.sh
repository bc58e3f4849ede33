#!/bin/bash
# Makes a kind cluster of four nodes on two racks, and runs the example on it.
# Remove it with: kind delete cluster --name kubereduce
set -euo pipefail
cd "$(dirname "$0")/.."

kind get clusters | grep -qx kubereduce || kind create cluster --name kubereduce --config scripts/kind.yaml
kubectl config use-context kind-kubereduce
# A tag that follows the content, so that a second run restarts the pods only if the code changed.
id=$(docker build --quiet .)
image=kubereduce:dev-${id: -12}
docker tag "$id" "$image"
kind load docker-image --name kubereduce "$image"
scripts/example.sh "$image"
