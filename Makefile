# `make run` and `make test` need only Python 3.11 or later, git and make. The browser tests also need `chromium`.

PYTHON ?= python3
HERMES := hermes-agent==0.19.0
NODE_TOOLS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest -n auto

.PHONY: run test test-full lint tools docs
.NOTPARALLEL:

# Flags go in ARGS, as in `make run ARGS='--port 9000'` or `make test ARGS='-k demo'`.
run: .venv/.product
	$(BIN)/cockpit serve --link $(ARGS)

test: .venv/.development tools
	$(PYTEST) $(ARGS)

test-full: test
	$(PYTEST) -m long $(ARGS)
	$(PYTEST) --postgres $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/.product
	scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && \
	COCKPIT_HOME=$$scratch COLUMNS=110 $(BIN)/python manage.py shell --no-imports --command \
		'import pathlib, cockpit.cli.reference as it; pathlib.Path("docs/commands.md").write_text(it.page(), "utf-8")'

# The real programs that the tests drive. Each stamp names its versions, so that changing one installs it.
HERMES_STAMP := .tools/hermes/.$(subst ==,-,$(HERMES))
NODE_STAMP := .tools/node/.$(subst $() ,+,$(notdir $(NODE_TOOLS)))

tools: $(HERMES_STAMP) $(NODE_STAMP)

$(HERMES_STAMP):
	$(PYTHON) -m venv .tools/hermes
	.tools/hermes/bin/python $(INSTALL) '$(HERMES)'
	@touch $@

$(NODE_STAMP):
ifeq ($(shell command -v npm),)
	@echo "There is no npm, so Claude Code and Codex are not installed, and their tests will be skipped."
else
	npm install --prefix .tools/node --no-audit --no-fund --loglevel=error --save-exact $(NODE_TOOLS)
	@touch $@
endif

.venv/.product: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or later is needed. Name one, as in `make run PYTHON=python3.12`.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable .
	@touch $@

.venv/.development: requirements-dev.txt .venv/.product
	$(BIN)/python $(INSTALL) --requirement requirements-dev.txt
	@touch $@
