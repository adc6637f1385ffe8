# `make run` and `make test` need only Python 3.11 or later, git and make. The browser tests also need `chromium`.

PYTHON ?= python3
HERMES := hermes-agent==0.19.0
NODE_TOOLS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 axe-core@4.14.1
MEMPALACE := mempalace==3.11.0
MEMPALACE_STAMP := .tools/mempalace/.$(subst ==,-,$(MEMPALACE))

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
# Tests are handed out one by one, or a worker would get all the slow ones, which come first.
PYTEST := $(BIN)/pytest -n auto --maxschedchunk 1

.PHONY: run cluster test test-full lint tools docs bench
.NOTPARALLEL:

# Flags go in ARGS, as in `make run ARGS='--port 9000'` or `make test ARGS='-k demo'`.
run: .venv/.product
	$(BIN)/cockpit serve --link $(ARGS)

# Several machines on this one, until Ctrl-C. It needs PostgreSQL's server programs and redis-server.
cluster: .venv/.cluster
	@exec $(BIN)/python -m deploy.trial $(ARGS)

test: .venv/.development tools
	$(PYTEST) $(ARGS)

test-full: .venv/.development tools $(MEMPALACE_STAMP)
	$(PYTEST) -m '' $(ARGS)
	$(PYTEST) --postgres $(ARGS)

# Linux only. It runs in a network namespace of its own, since Hermes has remote defaults.
bench: .venv/.development tools
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/python -m tests.benchmarks.beside_hermes $(ARGS)'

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

# It cannot file or search with tokenizers 1. The model stands in for the one that it would fetch on first use.
$(MEMPALACE_STAMP):
	$(PYTHON) -m venv .tools/mempalace
	.tools/mempalace/bin/python $(INSTALL) '$(MEMPALACE)' 'tokenizers<1' huggingface_hub
	.tools/mempalace/bin/python -c 'from huggingface_hub import hf_hub_download as get; \
		[get("Xenova/all-MiniLM-L6-v2", name, local_dir=".tools/mempalace/model") for name in \
		"onnx/model.onnx config.json tokenizer.json tokenizer_config.json special_tokens_map.json vocab.txt".split()]'
	@touch $@

$(NODE_STAMP):
ifeq ($(shell command -v npm),)
	@echo "There is no npm, so Claude Code, Codex and axe-core are not installed, and their tests will be skipped."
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

.venv/.cluster: .venv/.product
	$(BIN)/python $(INSTALL) --editable '.[cluster]'
	@touch $@

.venv/.development: requirements-dev.txt .venv/.product
	$(BIN)/python $(INSTALL) --requirement requirements-dev.txt
	@touch $@
