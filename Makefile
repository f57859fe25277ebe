PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/installed
REFERENCE := build/otelcol-reference
ROUTING_REFERENCE := build/otelcol-routing
KUBERNETES := build/kubernetes/bin/kube-controller-manager
PROMETHEUS := build/prometheus/built
VMAGENT := build/vmagent/built
PEERS := build/keda/built build/allocator/built
OLDEST := build/oldest
NEWEST := build/newest
UV := build/uv
CONDA_FORGE := micromamba create --quiet --yes --override-channels --channel conda-forge
# More workers than a small machine has cores, as many tests wait for a peer.
ALL_TESTS := --numprocesses 4 --dist worksteal

.PHONY: demo test test-versions test-oldest test-newest lock lint simulation image e2e bench reference record record-api compare compare-promql

demo: $(ENVIRONMENT)
	@$(BIN)/python -m examples.demo

test: $(ENVIRONMENT)
	$(BIN)/pytest -q $(ALL_TESTS)

# Needs micromamba. Each environment is made afresh, as what is newest changes without us. ARGS go to pytest.
test-versions: test-oldest test-newest

# The floors are pinned exactly, so that one which cannot be installed fails. A resolver would take a later release.
test-oldest:
	$(CONDA_FORGE) --prefix "$(abspath $(OLDEST))" python=3.11 pip packaging
	$(OLDEST)/bin/python -m tests.support.dependencies > $(OLDEST)/floors.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/floors.txt --editable '.[dev]'
	$(OLDEST)/bin/python -m pytest -q $(or $(ARGS),$(ALL_TESTS))

test-newest:
	$(CONDA_FORGE) --prefix "$(abspath $(NEWEST))" python pip
	$(NEWEST)/bin/python --version
	$(NEWEST)/bin/python -m pip install --quiet --editable '.[dev]'
	$(NEWEST)/bin/python -m pytest -q $(or $(ARGS),$(ALL_TESTS))

# The image's dependencies. Pins stay while pyproject.toml allows them, unless ARGS=--upgrade.
lock: $(UV)/bin/uv
	$(UV)/bin/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
		--custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml $(ARGS)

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
	-@$(MAKE) --no-print-directory --silent --keep-going reference $(PROMETHEUS) $(VMAGENT)
	@failed=0; $(BIN)/python -m tests.benchmarks $(ARGS) || failed=1; \
	for more in $(if $(ARGS),,scaler scaler_store promql discovery counting); do $(BIN)/python -m tests.benchmarks.$$more || failed=1; done; \
	exit $$failed

record: $(ENVIRONMENT) $(REFERENCE) $(ROUTING_REFERENCE)
	$(BIN)/python -m tests.reference.record $(ARGS)

compare: $(ENVIRONMENT) $(REFERENCE)
	$(BIN)/python -m tests.reference.relay
	$(BIN)/python -m tests.pipeline.library.bridge
	$(BIN)/python -m tests.reference.generated $(or $(ARGS),--seed 1 --cases 5000)

compare-promql: $(ENVIRONMENT) $(PROMETHEUS)
	$(BIN)/python -m tests.reference.promql $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.reference.promql.scrapes)
	$(if $(ARGS),,$(BIN)/python -m tests.reference.promql_syntax)
	$(if $(ARGS),,$(BIN)/python -m tests.pipeline.connectors.rules.compare)
	$(if $(ARGS),,$(BIN)/python -m tests.pipeline.connectors.alerts.compare_templates)

record-api: $(ENVIRONMENT) $(PROMETHEUS)
	$(BIN)/python -m tests.exporters.keda_scaler.prometheus_api.record

reference: $(REFERENCE)

$(REFERENCE): $(wildcard tests/reference/collector/*)
	cd tests/reference/collector && go build -o ../../../$@ .
	@touch $@

$(ROUTING_REFERENCE): $(wildcard tests/reference/routing_collector/*)
	cd tests/reference/routing_collector && go build -gcflags=all='-N -l' -o ../../../$@ .
	@touch $@

# Optimisation is on, as the benchmark measures them.
$(PROMETHEUS) $(VMAGENT): build/%/built: tests/reference/%/go.mod tests/reference/%/go.sum
	cd $(<D) && go build -o ../../../$(@D)/ tool
	@touch $@

# Optimisation is off, as the build takes far longer than the run.
build/%/built: tests/e2e/peers/%/go.mod tests/e2e/peers/%/go.sum
	cd $(<D) && go build -gcflags=all='-N -l' -o ../../../../$(@D)/ tool
	@touch $@

$(KUBERNETES):
	$(CONDA_FORGE) --prefix "$(CURDIR)/build/kubernetes" kubernetes-server=1.34 etcd

$(UV)/bin/uv:
	$(PYTHON) -m venv $(UV)
	$(UV)/bin/pip install --quiet --disable-pip-version-check uv

$(ENVIRONMENT): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
