# Sourced by a script that starts the lab: builds the image, and takes the lab down however the script ends.
lab=tests/lab/kubelab
trap '$lab down' EXIT
trap 'exit 130' INT TERM
export E2E_IMAGE=kubereduce:dev
$lab build $E2E_IMAGE --quiet .
