PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/installed
REFERENCE := build/otelcol-reference
KUBERNETES := build/kubernetes/bin/kube-controller-manager
PEERS := build/keda/built build/allocator/built

.PHONY: demo test lint simulation image e2e bench reference record compare

demo: $(ENVIRONMENT)
	@$(BIN)/python -m examples.demo

# More workers than a small machine has cores, as many tests wait for a peer.
test: $(ENVIRONMENT)
	$(BIN)/pytest -q --numprocesses 4 --dist worksteal

lint: $(ENVIRONMENT)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

simulation: $(ENVIRONMENT)
	$(BIN)/python -m tests.simulation $(ARGS)

# Needs Go and micromamba, for a real KEDA, target allocator and control plane.
e2e: $(ENVIRONMENT) $(KUBERNETES) $(PEERS)
	$(BIN)/python -m tests.e2e $(ARGS)

# Needs root, buildah and bwrap.
image: $(ENVIRONMENT)
	$(BIN)/python -m tests.image $(ARGS)

# The targets below need Go, for the reference Collector.
bench: $(ENVIRONMENT)
	-@$(MAKE) --no-print-directory --silent reference
	@failed=0; $(BIN)/python -m tests.benchmarks $(ARGS) || failed=1; \
	for more in $(if $(ARGS),,scaler scaler_store discovery counting); do $(BIN)/python -m tests.benchmarks.$$more || failed=1; done; \
	exit $$failed

record: $(ENVIRONMENT) $(REFERENCE)
	$(BIN)/python -m tests.reference.record $(ARGS)

compare: $(ENVIRONMENT) $(REFERENCE)
	$(BIN)/python -m tests.reference.relay
	$(BIN)/python -m tests.library.bridge
	$(BIN)/python -m tests.reference.generated $(or $(ARGS),--seed 1 --cases 5000)

reference: $(REFERENCE)

$(REFERENCE): $(wildcard tests/reference/collector/*)
	cd tests/reference/collector && go build -o ../../../$@ .
	@touch $@

# Optimisation is off, as the build takes far longer than the run.
build/%/built: tests/e2e/peers/%/go.mod tests/e2e/peers/%/go.sum
	cd $(<D) && go build -gcflags=all='-N -l' -o ../../../../$(@D)/ tool
	@touch $@

$(KUBERNETES):
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/kubernetes" --override-channels --channel conda-forge \
		kubernetes-server=1.34 etcd

$(ENVIRONMENT): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
