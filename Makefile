PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check gensim

demo: .venv/installed
	$(BIN)/loomlet demo

# The tests expect a CPU's arithmetic. On a GPU, also run: .venv/bin/pytest tests/ops/test_cuda.py
test: .venv/installed .venv/gensim
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest -q

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# gensim 4.4.0 has no wheel for Python 3.14 or later, and its generated C is too old for them. With that left out, its
# build generates it again: all but that of its edit distances, whose source is missing and which word2vec never uses.
gensim:
	work=$$(mktemp -d) && trap 'rm -r "$$work"' EXIT && source="$$work/gensim-4.4.0" && \
	$(PYTHON) -m pip download --quiet --no-deps --no-binary gensim --dest "$$work" gensim==4.4.0 && \
	tar -xzf "$$source.tar.gz" -C "$$work" --exclude '*.c' --exclude '*.cpp' && \
	sed -i.old '/fastss\.c/d; /^from \.levenshtein/d' "$$source/setup.py" "$$source/gensim/similarities/__init__.py" && \
	$(PYTHON) -m pip install --quiet "$$source"

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/gensim: .venv/installed
	$(MAKE) gensim PYTHON=$(BIN)/python
	touch $@
