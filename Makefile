# demo, test and bench first install what they lack; scripts/setup.sh says how.

TARGET := $(or $(CARGO_TARGET_DIR),target)
VENV := target/tools/venv
# The environment that setup.sh made, where it could make one.
PYTHON = $$(test -x $(VENV)/bin/python && echo $(VENV)/bin/python || echo python3)

.PHONY: help demo test lint packages bench

help:
	@echo "make demo    build, then perform, capture and decompose handshakes"
	@echo "make test    run the tests"
	@echo "make lint    check formatting, lints and types"
	@echo "make packages  install tlsprof from its packages, and try run and profile"
	@echo "make bench   time analyze beside other tools (ARGS=--help for its options)"

demo:
	@scripts/setup.sh build
	CMAKE_TOOLCHAIN_FILE="$(CURDIR)/scripts/liboqs.cmake" cargo build --profile demo --locked
	$(TARGET)/demo/tlsprof run

test:
	@scripts/setup.sh build test
	cargo test --locked --no-fail-fast
	TLSPROF=$(TARGET)/debug/tlsprof $(PYTHON) -m unittest discover -v -s fleet/tests

lint:
	@scripts/setup.sh build lint
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	git ls-files -z '*.py' ':!:*tests/*' | xargs -0 -n 1 $(VENV)/bin/mypy --strict
	cargo check --locked --workspace
	cargo check --locked --package tlsprof --no-default-features
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --package tlsprof --no-default-features --all-targets -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) --all-targets -- -D warnings

packages:
	@scripts/setup.sh build test
	scripts/check-packages.sh --debug

# One benchmark's missed target does not keep the other from running.
bench:
	@scripts/setup.sh build bench
	cargo build --release --locked
	python3 benches/analyze/main.py --bin $(TARGET)/release/tlsprof $(ARGS); status=$$?; \
		$(if $(ARGS),,cargo bench --locked --bench shapes || status=1;) exit $$status
