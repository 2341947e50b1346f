# `make demo` and `make test` need only Python 3.11 or later. They install everything else in .venv.
PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
PIN := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test lint migration pin

demo: .venv/installed
	$(BIN)/fieldcheck serve --demo

# Tests start hundreds of processes, which must not each compile the code.
test: .venv/installed-for-tests
	$(BIN)/python -m compileall -q app migrations benchmarks
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -ra

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it after changing a table, as `make migration ID=0003 MESSAGE="Third release"`.
migration: .venv/installed-for-tests
	folder=$$(mktemp -d) && export FIELDCHECK_DATABASE_URL=sqlite:///$$folder/scratch.db && \
	$(BIN)/alembic upgrade head && $(BIN)/alembic revision --autogenerate --rev-id $(ID) --message "$(MESSAGE)"; \
	status=$$?; rm -r $$folder; exit $$status
	$(BIN)/ruff format migrations

# Run it after changing the dependencies in pyproject.toml. Pins stay, unless you add ARGS=--upgrade.
pin: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(PIN) $(ARGS) --output-file requirements.txt
	$(PIN) $(ARGS) --output-file requirements-test.txt --extra test --constraints requirements.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --requirement requirements.txt --editable .
	@touch $@

.venv/installed-for-tests: requirements-test.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --requirement requirements-test.txt --editable .
	@touch $@ .venv/installed
