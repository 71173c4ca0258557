PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint test-real test-clauses test-judge test-browser test-install workflows

$(INSTALLED): pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/tpd demo

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# The checkout's name need not be an identifier, so mypy sees the pack through a link.
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cd "$$folder" && ln -s "$(CURDIR)" pack && \
	  pack/$(BIN)/mypy --config-file pack/pyproject.toml --cache-dir pack/.mypy_cache \
	  pack/__init__.py pack/nodes pack/tpd_core
	MYPYPATH=benchmarks:scripts $(BIN)/mypy --explicit-package-bases --follow-imports silent benchmarks scripts

workflows: $(INSTALLED)
	$(BIN)/python -m scripts.workflows

# Downloads SigLIP, and a small language model that it serves on loopback.
test-real: $(INSTALLED)
	$(BIN)/python -m pip install --quiet 'transformers[serving]'
	$(BIN)/pytest -m real_model -s tests/test_real_clip.py tests/test_real_llm.py

# Needs llama.cpp's `llama-server` on the PATH. Downloads a small language model for it.
test-clauses: $(INSTALLED)
	$(BIN)/python -m pip install --quiet gguf
	$(BIN)/pytest -m real_model -s tests/test_real_clauses.py

# Needs `llama-server` too. Downloads a small vision model as the judge.
test-judge: $(INSTALLED)
	$(BIN)/python -m pip install --quiet gguf
	$(BIN)/pytest -m real_model -s tests/test_real_judge.py

# Needs `chromium` on the PATH, or `playwright install chromium`.
test-browser: $(INSTALLED)
	$(BIN)/python -m pip install --quiet playwright comfyui-workflow-templates-json==0.1.123
	$(BIN)/pytest -m browser

# Installs the wheel, and the last commit from its git URL, and runs each from another folder.
test-install: $(INSTALLED)
	$(BIN)/pytest -m install
