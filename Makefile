# Each command does its own set-up. ARGS goes to the program that it runs: make run ARGS='--port 9000'

PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile the program again.
unexport PYTHONDONTWRITEBYTECODE
# The pinned cryptography has no wheel for Intel Macs, so there pip goes by pyproject.toml alone.
PINS := $(if $(findstring Darwin x86_64,$(shell uname -sm)),,--constraint constraints.txt)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PINS)

.PHONY: help run test test-slow test-faults test-clients test-windows test-conformance fuzz lint docs promises bench constraints servers browser sandbox network nftables faketime tools tmux systemd pooler wheels

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-17s %s\n", $$1, $$2 }' Makefile

run: .venv/.run-installed ## Start Agent Room
	$(BIN)/agent-room up --install $(ARGS)

test: .venv/.dev-installed servers browser sandbox network tools ## Run the tests, on real servers
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-slow: .venv/.dev-installed servers browser sandbox tmux systemd pooler ## Run the long tests: more of the browser, whole stories, interruptions, upgrades
	$(BIN)/pytest -n 3 --dist loadfile -m slow $(ARGS)

SEEDS ?= 1-20
JOBS ?= 5
test-faults: .venv/.dev-installed servers network nftables faketime ## Kill, freeze and cut things off under load (Linux, root); SEEDS=3,7 picks runs
	FAULT_SEEDS='$(SEEDS)' $(BIN)/pytest tests/faults/test_abandoning.py
	FAULT_SEEDS='$(SEEDS)' FAULT_NAMES='$(FAULTS)' $(BIN)/pytest tests/faults --ignore tests/faults/test_abandoning.py -n $(JOBS) --maxschedchunk 1 \
		--basetemp .faults -o tmp_path_retention_policy=failed --tb short $(ARGS)

test-clients: .venv/.dev-installed servers sandbox .clients/.installed wheels ## Test with the real coding clients (Linux, npm)
	tests/clients/isolated.sh $(BIN)/pytest tests/clients $(ARGS)

test-windows: .venv/.dev-installed servers .windows/.installed ## Test the Windows client under Wine (Linux, micromamba)
	$(BIN)/python -m tests.windows.wine
	$(BIN)/pytest tests/windows $(ARGS)

test-conformance: .venv/.dev-installed servers .conformance/.installed ## Run the official MCP conformance suite (Linux, micromamba)
	tests/clients/isolated.sh $(BIN)/pytest -s tests/conformance $(ARGS)

fuzz: .venv/.fuzz-installed ## Fuzz each parser for 3 minutes; ARGS='globs --seconds 20' does less
	nice $(BIN)/python -m tests.fuzz $(ARGS)

lint: .venv/.dev-installed ## Check style, formatting and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.dev-installed ## Write the parts of the docs that are made from the code
	$(BIN)/python -m tests.reference

promises: .venv/.dev-installed ## Add new tools, operations, fields and flags to their snapshots
	$(BIN)/python -m tests.promises

bench: servers sandbox ## Measure speed on throwaway servers
	$(BIN)/agent-room bench $(ARGS)

constraints: | $(BIN)/pip ## Pin the newest dependencies in constraints.txt
	set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(BIN)/python -m venv --without-pip "$$fresh"; \
	$(BIN)/python -m pip --python "$$fresh/bin/python" install --quiet --editable '.[dev]'; \
	$(BIN)/python -m pip --python "$$fresh/bin/python" list --format freeze --exclude-editable > "$$fresh/pins"; \
	cp "$$fresh/pins" constraints.txt

servers: .venv/.run-installed
	@$(BIN)/python -m ops.server.private

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
apt = { $(SUDO) apt-get -q update && $(SUDO) apt-get -q -y install --no-install-recommends $(1); }

browser:
	@command -v chromium > /dev/null || $(call apt,chromium)

sandbox:
	@command -v bwrap > /dev/null || command -v sandbox-exec > /dev/null || $(call apt,bubblewrap)

network:
	@PATH="$$PATH:/usr/sbin" command -v ip > /dev/null || $(call apt,iproute2)

nftables:
	@PATH="$$PATH:/usr/sbin" command -v nft > /dev/null || $(call apt,nftables)

faketime:
	@ls /usr/lib/*/faketime/libfaketime.so.1 > /dev/null 2>&1 || $(call apt,libfaketime)

tmux:
	@command -v tmux > /dev/null || $(call apt,tmux)

systemd:
	@command -v systemd-analyze > /dev/null || $(call apt,systemd)

pooler:
	@PATH="$$PATH:/usr/sbin" command -v pgbouncer > /dev/null || $(call apt,pgbouncer)

# Ours and its dependencies', for a test that installs them with no network.
wheels: .venv/.run-installed
	@rm -rf .clients/wheels
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --constraint constraints.txt --wheel-dir .clients/wheels .

tools:
	@tests/deploy/install-tools.sh .tools

.venv/.run-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.dev-installed: .venv/.run-installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

# Apart from the others, since atheris has wheels for few systems.
.venv/.fuzz-installed: .venv/.dev-installed
	$(INSTALL) atheris==3.0.0
	@touch $@

.conformance/.installed: tests/conformance/package.json
	test -x .conformance/node/bin/node || micromamba create -q -y -p $(CURDIR)/.conformance/node -c conda-forge nodejs=22
	cp $< .conformance/
	PATH="$(CURDIR)/.conformance/node/bin:$$PATH" npm install --prefix .conformance --ignore-scripts --no-package-lock --no-audit --no-fund
	@touch $@

.clients/.installed: tests/clients/package.json
	mkdir -p .clients
	cp $< .clients/
	npm install --prefix .clients --no-package-lock --no-audit --no-fund
	@touch $@

.windows/.installed: tests/windows/install.sh pyproject.toml constraints.txt | .venv/.dev-installed
	tests/windows/install.sh .windows
	@touch $@

# Debian ships ensurepip in a package of its own. Where that is missing, the system's pip does its job.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv --without-pip .venv
	$(BIN)/python -m ensurepip --default-pip > /dev/null 2>&1 || $(PYTHON) -m pip --python $(BIN)/python install --quiet pip
