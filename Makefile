PYTHON ?= python3
# Tests often wait for a server, so three processes keep two cores busy.
WORKERS ?= 3
BIN := .venv/bin
READY := .venv/.ready
NEWEST := build/newest
# The tests start placerd hundreds of times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo dev test test-engine soak lint format dashboards test-install test-lowest test-newest check-deploy schema fuzz growth bench bench-sync bench-consolidate bench-plan bench-packing trace trace-waits agreement chaos fleet against pins clean
.PHONY: bench-cells test-instruments

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(READY): pyproject.toml .ci/pins.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("placerd needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint .ci/pins.txt --editable '.[local,dev]'
	@touch $@

demo: $(READY) ## Tell a short story on real Kafka and Redis
	@$(BIN)/placerd demo

dev: $(READY) ## Run Kafka, Redis and the daemon until Ctrl-C
	@$(BIN)/placerd dev

test: $(READY) ## Run the tests; ARGS goes to pytest
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder $(ARGS)

test-engine: $(READY) ## Run the engine's tests alone, in about a minute
	$(BIN)/pytest --numprocesses 2 --dist worksteal tests/engine tests/properties -m "not stories" $(ARGS)

test-instruments: $(READY) ## Check the lesser benchmarks' audits, and that chaos's checker can fail
	$(BIN)/pytest -m instruments tests/live/integration/test_bench.py tests/tools/chaos

soak: $(READY) ## Check 10,000 random stories against the oracle; ARGS takes --first and --check
	$(BIN)/python -m tests.tools.soak --stories $(or $(STORIES),10000) $(ARGS)

lint: $(READY) ## Check style, types, the direction of imports and the console's script
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m tests.support.biome ci --error-on-warnings

format: $(READY) ## Format the code and apply ruff's safe fixes
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/python -m tests.support.biome check --write

dashboards: $(READY) ## Generate grafana/dashboards from grafana/generator
	$(BIN)/python -m grafana.generator

test-install: $(READY) ## Install HEAD as a wheel and from git, and run the demo
	$(BIN)/pytest -m install tests/live/integration/test_packaging.py

test-lowest: $(READY) ## Run the daemon on the lowest version of each dependency; needs Python 3.11
	$(BIN)/pytest -m lowest tests/live/integration/test_lowest.py

$(NEWEST)/.ready: $(READY) deploy/Dockerfile
	$(BIN)/python -m tests.live.deploy.python -m venv --clear --without-pip $(NEWEST)
	$(BIN)/pip --python $(NEWEST) install --quiet --no-compile --only-binary :all: --constraint .ci/pins.txt \
		--editable '.[gpu,local,otel]' confluent-kafka hypothesis jsonschema pytest pytest-asyncio pytest-xdist
	@touch $@

ON_NEWEST ?= tests/engine/test_cases.py tests/engine/test_stored_events.py \
	tests/offline/commands/test_help.py tests/offline/schema/test_documents.py tests/offline/service \
	tests/live/integration/test_warnings.py

test-newest: $(NEWEST)/.ready ## Run a sample of the tests on the image's Python; ON_NEWEST names others
	$(NEWEST)/bin/pytest $(ON_NEWEST)

check-deploy: $(READY) ## Check deploy/ as far as can be done without a container engine
	$(BIN)/pytest -m deploy tests/live/deploy

schema: $(READY) ## Rewrite docs/schema from the models
	rm -rf docs/schema
	$(BIN)/placerd schema --out docs/schema

fuzz: $(READY) ## Fuzz the decoders and the step for four minutes; ARGS goes to libFuzzer
	$(BIN)/pip install --quiet --constraint .ci/pins.txt atheris
	$(BIN)/python -m tests.tools.fuzz $(ARGS)

growth: $(READY) ## Cost each kind of event at its usual size and ten times that; ARGS picks scenarios
	$(BIN)/python -m tests.tools.growth $(ARGS)

bench-sync: $(READY) ## Time a sync of 1,000 unchanged workloads, against reading their files
	$(BIN)/python -m tests.tools.syncing

bench-consolidate: $(READY) ## Compare the nodes that consolidate empties with CP-SAT's optimum
	$(PYTHON) -m venv build/ortools
	build/ortools/bin/pip install --quiet ortools==9.15.6755
	$(BIN)/python -m tests.tools.rebalancing.consolidation build/ortools/bin/python $(ARGS)

bench-plan: $(READY) ## Time plans for 5,000 nodes, and the longest wait of a request meanwhile
	$(BIN)/python -m tests.tools.rebalancing.scale $(ARGS)

bench-cells: $(READY) ## Cost four cells against one, and size a million nodes; ARGS takes --small
	$(BIN)/python -m tests.tools.cells $(ARGS)

bench: $(READY) ## Measure placerd beside kube-scheduler, against the goals; ARGS picks scenarios
	$(BIN)/pip install --quiet --constraint .ci/pins.txt matplotlib
	$(BIN)/python -m tests.tools.peer $(ARGS)

bench-packing: $(READY) ## Compare tight with pack and FGD, and plot it: make bench-packing TRACE=folder
	$(BIN)/pip install --quiet --constraint .ci/pins.txt matplotlib
	$(BIN)/python -m tests.tools.packing "$(or $(TRACE),$(error give the folder: make bench-packing TRACE=folder))" --plot build/packing.svg $(ARGS)

trace: $(READY) ## Audit a production trace end to end: make trace TRACE=folder
	$(BIN)/python -m tests.tools.trace "$(or $(TRACE),$(error give the folder: make trace TRACE=folder))"

trace-waits: $(READY) ## Replay a trace on a small fleet, and plot its waits: make trace-waits TRACE=folder
	$(BIN)/pip install --quiet --constraint .ci/pins.txt matplotlib
	$(BIN)/python -m tests.tools.trace.waits "$(or $(TRACE),$(error give the folder: make trace-waits TRACE=folder))" $(ARGS)

agreement: $(READY) ## Compare imported clusters with kube-scheduler; ARGS takes --seed and --cases
	$(BIN)/python -m tests.tools.agreement $(ARGS)

chaos: test-instruments ## Inject faults under load and check the history; takes SEED, FAULTS, REQUESTS
	$(BIN)/python -m tests.tools.chaos --seed $(or $(SEED),1) --faults $(or $(FAULTS),200) --requests $(or $(REQUESTS),200000) $(ARGS)

fleet: $(READY) ## Take nine real agents through changes, lost nodes and outages
	$(BIN)/pytest -m "" tests/live/agents/test_fleet.py $(ARGS)

against: $(READY) ## Compare the engine with a revision's: make against REV=main [ARGS=rates]
	$(BIN)/python -m tests.tools.against "$(or $(REV),$(error give the revision: make against REV=main))" $(ARGS)

pins: ## Pin every dependency at its newest version
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet '.[local,dev]' atheris matplotlib
	build/pins/bin/pip freeze --exclude placerd > .ci/pins.txt

clean: ## Remove the virtual environment and the tools' caches
	rm -rf .venv build dist .*_cache .hypothesis
