# Every target makes the environment that it needs. Only Rust, a C compiler and Python must be there.
PYTHON ?= python3
VENV ?= .venv
TESTS ?= tests
TEST_GROUP ?= test
# More for `maturin develop`, and requirements that narrow a group's.
BUILD_OPTIONS ?=
PINS ?=
SEED ?= $(shell date +%s)
FUZZ_SECONDS ?= 600

BIN := $(abspath $(VENV))/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(BIN)/python
unexport CONDA_PREFIX

.PHONY: demo build test test-python test-rust lint fuzz valgrind bench docs wheel
.SECONDARY:

demo: build
	"$(BIN)/python" examples/dirty_csv.py

build: $(VENV)/.has-build
	"$(BIN)/maturin" develop --release $(BUILD_OPTIONS)

test: test-python test-rust

test-python: build $(VENV)/.has-$(TEST_GROUP)
	"$(BIN)/python" -m pytest -q -n auto $(TESTS)

test-rust: $(VENV)/.has-build
	cargo test --workspace --quiet

lint: build $(VENV)/.has-lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	echo augury._native.__all__ | "$(BIN)/stubtest" augury._native --mypy-config-file pyproject.toml --allowlist /dev/stdin

fuzz: build $(VENV)/.has-test
	cd tests && "$(BIN)/python" -m fuzz --seed $(SEED) --seconds $(FUZZ_SECONDS)
	cd tests && "$(BIN)/python" -m fuzz --seed $(SEED) --seconds $(FUZZ_SECONDS) --kind small --quick
	cd tests && "$(BIN)/python" -m fuzz --seed $(SEED) --seconds $(FUZZ_SECONDS) --kind arrays
	cd tests && "$(BIN)/python" -m fuzz --seed $(SEED) --seconds $(FUZZ_SECONDS) --kind structures
	cd tests && "$(BIN)/python" -m fuzz --seed $(SEED) --seconds $(FUZZ_SECONDS) --kind parsers

valgrind: $(VENV)/.has-build
	cargo test -p augury-runtime --config "target.'cfg(unix)'.runner = 'valgrind -q --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite --show-leak-kinds=definite'"

bench: build $(VENV)/.has-bench
	"$(BIN)/python" benchmarks/race_kernels.py
	"$(BIN)/python" benchmarks/race_science.py
	"$(BIN)/python" benchmarks/race_frozen.py
	"$(BIN)/python" benchmarks/race_export.py
	"$(BIN)/python" benchmarks/race_native.py
	"$(BIN)/python" benchmarks/race_udfs.py
	"$(BIN)/python" benchmarks/race_overheads.py
	"$(BIN)/python" benchmarks/race_programs.py
	"$(BIN)/python" benchmarks/race_pipelines.py
	"$(BIN)/python" benchmarks/race_queries.py
	"$(BIN)/python" benchmarks/race_hosts.py
	"$(BIN)/python" benchmarks/race_interrupts.py

docs: build
	"$(BIN)/python" docs/make_native_table.py
	"$(BIN)/python" docs/make_chart.py

wheel: $(VENV)/.has-build
	"$(BIN)/maturin" build --release --interpreter "$(BIN)/python" --out dist

# Dependency groups came with pip 25.1.
$(VENV)/.made:
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet "pip>=25.1"
	touch $@

$(VENV)/.has-%: pyproject.toml $(VENV)/.made
	"$(BIN)/python" -m pip install --quiet --group $* $(PINS)
	touch $@
