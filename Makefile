PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A process for each core, with one thread: threads that share a core would spin while they wait for each other.
PYTEST ?= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-newest check gensim

demo: $(VENV)/installed
	$(BIN)/loomlet demo

# The tests expect a CPU's arithmetic. On a GPU, also run: .venv/bin/pytest tests/ops/test_cuda.py
test: $(VENV)/installed $(VENV)/gensim
	CUDA_VISIBLE_DEVICES= $(PYTEST) -q

# On the Python that users have, whose lazy imports the tests then try. The pinned PyTorch has no build for it.
# One process runs them, so that they also try the default number of threads.
test-newest:
	$(MAKE) test PYTHON=python3.15 VENV=.venv-newest UNPINNED=torch PYTEST=.venv-newest/bin/pytest

check: $(VENV)/installed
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

$(VENV)/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear $(VENV)
	grep -v '^$(UNPINNED)==' constraints.txt > $(VENV)/constraints.txt
	$(BIN)/pip install --quiet --constraint $(VENV)/constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/gensim: $(VENV)/installed
	$(MAKE) gensim PYTHON=$(BIN)/python
	touch $@
