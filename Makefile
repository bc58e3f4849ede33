PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
PYTEST := pytest -q -n auto --maxprocesses 4 --dist loadfile --ignore tests/e2e
GENERATORS := scripts/generate_crds.py scripts/generate_stubs.py "-m scripts.dashboards"

.PHONY: demo test test-lowest lint generate e2e e2e-long chaos kind minikube bench bench-features lock

demo: .venv/product  ## word count on the embedded file system
	$(BIN)/python scripts/demo.py

test: .venv/tools  ## everything that needs only Python
	$(BIN)/$(PYTEST)

test-lowest:  ## the same, on the lowest versions that pyproject.toml allows; needs uv
	uv venv --quiet --clear --seed --python 3.11 .venv-lowest
	uv pip install --quiet -p .venv-lowest --resolution lowest-direct -r pyproject.toml --extra s3 --extra mrjob
	uv pip install --quiet -p .venv-lowest -e '.[test]'
	.venv-lowest/bin/$(PYTEST)

lint: .venv/tools  ## style, types, layers, and that generated files are current
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	for script in $(GENERATORS); do $(BIN)/python $$script --check || exit; done

generate: .venv/tools
	for script in $(GENERATORS); do $(BIN)/python $$script || exit; done

e2e: .venv/tools  ## tests that need etcd, Prometheus, a browser or a cluster
	tests/e2e/run -m "not long" --durations=15

e2e-long: .venv/tools
	tests/e2e/run -m long

chaos: .venv/tools  ## work with known answers under faults, on the lab; takes MINUTES and SEED
	tests/chaos/run $(if $(MINUTES),--minutes $(MINUTES)) $(if $(SEED),--seed $(SEED))

kind minikube: .venv/product  ## build the image, install the chart, run the example
	scripts/$@.sh

bench: .venv-bench/peers  ## needs Java, and root for a private network
	for suite in $(or $(SUITE),records batch shapes scale); do .venv-bench/bin/python benchmarks/compare.py $$suite || exit; done

bench-features: .venv-bench/peers  ## every feature through every interface; needs what e2e does too
	benchmarks/features/run

lock:  ## needs uv
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o requirements.lock

.venv/product: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -c requirements.lock -e .
	touch $@

.venv/tools: .venv/product
	$(BIN)/python $(INSTALL) -c requirements.lock -e '.[test,lint]'
	touch $@

.venv-bench/peers: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) -r benchmarks/requirements.txt -e '.[mrjob]'
	.venv-bench/bin/python -m compileall -q services
	touch $@
