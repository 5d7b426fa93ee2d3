PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test quick lint pins

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml pins.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint pins.txt --editable '.[dev,cluster]'
	@# pip would compile on one core. A few packages ship files that are not Python, which is no fault.
	@$(BIN)/python -m compileall -qq -j0 $(BIN)/../lib || true
	touch $@

demo: install
	$(BIN)/hiro demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

quick: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m 'not slow'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: install
	$(BIN)/python -m pip freeze --exclude-editable > pins.txt
