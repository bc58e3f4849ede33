name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix: {python: ["3.11", "3.13"]}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - run: make lint
        if: matrix.python == '3.11'
      - run: make test

  lowest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: make test-lowest

  kind:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13"}
      - uses: helm/kind-action@v1
        with: {install_only: true}
      - run: make kind
      - run: sudo apt-get update && sudo apt-get install --yes etcd-server prometheus
      - name: make e2e, less the tests that break nodes or need a browser
        run: |
          image=$(kubectl get deployment kubereduce-operator -o jsonpath='{..containers[0].image}')
          E2E_KUBECONFIG=~/.kube/config E2E_IMAGE=$image make e2e
        env: {PYTEST_ADDOPTS: --ignore tests/e2e/test_report_in_browser.py}
