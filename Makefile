PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/installed
REFERENCE := build/otelcol-reference

.PHONY: demo test lint image bench reference record compare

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

# Needs root, buildah and bwrap.
image: $(ENVIRONMENT)
	$(BIN)/python -m tests.image $(ARGS)

# The targets below need Go, for the reference Collector.
bench: $(ENVIRONMENT)
	-@$(MAKE) --no-print-directory --silent reference
	@failed=0; $(BIN)/python -m tests.benchmarks $(ARGS) || failed=1; \
	for more in $(if $(ARGS),,scaler discovery counting); do $(BIN)/python -m tests.benchmarks.$$more || failed=1; done; \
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

$(ENVIRONMENT): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
