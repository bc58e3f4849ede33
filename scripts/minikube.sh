#!/bin/bash
# Starts minikube if need be, and runs the example on it.
set -euo pipefail
cd "$(dirname "$0")/.."

export MINIKUBE_PROFILE=${MINIKUBE_PROFILE:-minikube}
minikube status >/dev/null || minikube start
kubectl config use-context "$MINIKUBE_PROFILE"
image=kubereduce:dev-$(date +%s)
minikube image build --tag "$image" .
scripts/example.sh "$image"
