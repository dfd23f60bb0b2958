CARGO_TARGET_DIR ?= target
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rootstock
DRIVERS := $(notdir $(wildcard drivers/*))
WASM := wasm32-wasip2

# `make demo PROFILE=release` shows the optimised binary.
PROFILE ?= dev
# The binary that is packed or measured. Any other than the default must be built already.
RELEASE := $(CARGO_TARGET_DIR)/release/rootstock
BINARY ?= $(RELEASE)
MACHINES ?= 1000
MINUTES ?= 10
FIRST ?= 0
SEEDS ?= 10000

# The only ignored tests are those that read upstream's CRDs and sample classes.
WITH_UPSTREAM := $(if $(wildcard ../shared/upstream),--include-ignored)

# Tests mostly wait, so more run at once than there are cores.
export RUST_TEST_THREADS ?= $(shell echo $$((3 * $$(getconf _NPROCESSORS_ONLN))))

# Every native build says --workspace, so that all share one build of each dependency.
.PHONY: build demo quick test lint advisories bench bench-memory bench-overlay bench-reaction soak simulate mutants dist image crds
.PHONY: test-nodes test-openstack tools lint-tools wasm-target

build: wasm-target
	cargo build --locked --workspace --bin rootstock --release
	mkdir -p $(CARGO_TARGET_DIR)/drivers
	for name in $(DRIVERS); do \
	  cp $(CARGO_TARGET_DIR)/guests/$(WASM)/guest/rootstock_driver_$$name.wasm \
	    $(CARGO_TARGET_DIR)/drivers/$$name.wasm || exit; \
	done
	cargo build --locked --profile guest --target $(WASM) --target-dir $(CARGO_TARGET_DIR)/guests --package rootstock-aws-overlay
	cp $(CARGO_TARGET_DIR)/guests/$(WASM)/guest/rootstock_aws_overlay.wasm $(CARGO_TARGET_DIR)/drivers/aws-overlay.wasm

demo: wasm-target
	cargo build --locked --workspace --bin rootstock --profile $(PROFILE)
	$(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))/rootstock dev --demo

# watch_stream is the one test outside rootstock-tests that starts an API server.
quick: wasm-target
	cargo test --locked --workspace --exclude rootstock-tests -- --skip watch_stream::

test: wasm-target tools
	python3 -B -m unittest discover --start-directory scripts
	cargo build --locked --workspace --bin rootstock
	cargo test --locked --workspace --no-fail-fast -- $(WITH_UPSTREAM)

# The tests are built first, so that the services run no longer than they must.
test-openstack: wasm-target
	scripts/install-test-tools openstack
	cargo build --locked --workspace --bin rootstock
	cargo test --locked --workspace --test real_openstack --no-run
	$(TOOLS)/openstack/bin/python -B tests/tests/real_openstack/services/run.py $(CARGO_TARGET_DIR)/openstack \
	  cargo test --locked --workspace --test real_openstack -- --test-threads=1 $(FILTER)

test-nodes: wasm-target tools image
	scripts/install-node-tools
	cargo build --locked --workspace --bin rootstock --bin nodes
	$(CARGO_TARGET_DIR)/debug/nodes --image $(CARGO_TARGET_DIR)/rootstock-image.tar

# The Python example needs generated bindings, so its test runs mypy on it.
lint: wasm-target lint-tools
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/guests/*/src/lib.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test real_openstack -- -D warnings
	cargo clippy --locked --target $(WASM) --target-dir $(CARGO_TARGET_DIR)/guests \
	  $(DRIVERS:%=--package rootstock-driver-%) --package rootstock-aws-overlay -- -D warnings
	cargo package --locked --allow-dirty --package rootstock-guest-sdk --target $(WASM) --target-dir $(CARGO_TARGET_DIR)/guests
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --no-deps --document-private-items
	scripts/import_cycles.py
	$(TOOLS)/lint/bin/cargo-machete
	$(TOOLS)/lint/bin/cargo-deny --locked check --deny warnings licenses bans sources
	$(TOOLS)/lint/bin/actionlint -shellcheck $(TOOLS)/lint/bin/shellcheck .github/workflows/*.yml
	$(TOOLS)/lint/bin/shellcheck .ci/run examples/*/*.sh tests/node/* $(filter-out %.py %/__pycache__,$(wildcard scripts/*))
	$(TOOLS)/venv/bin/ruff check --no-cache examples scripts tests
	$(TOOLS)/venv/bin/mypy --strict --cache-dir $(CARGO_TARGET_DIR)/mypy $$(find scripts tests -name '*.py')

# Fetches the RustSec database.
advisories: lint-tools
	$(TOOLS)/lint/bin/cargo-deny --locked check advisories

bench: wasm-target tools
	cargo build --locked --workspace --bin rootstock --bin bench --release
	$(CARGO_TARGET_DIR)/release/bench fleet --machines $(MACHINES) --binary $(BINARY)

bench-memory: wasm-target tools
	cargo build --locked --workspace --bin rootstock --bin bench --release
	$(CARGO_TARGET_DIR)/release/bench memory --binary $(BINARY)

bench-reaction: wasm-target tools
	cargo build --locked --workspace --bin rootstock --bin bench --release
	$(CARGO_TARGET_DIR)/release/bench reaction --binary $(BINARY)

bench-overlay: wasm-target
	cargo build --locked --workspace --bin rootstock --bin bench --release
	$(CARGO_TARGET_DIR)/release/bench overlay

soak: wasm-target tools
	cargo build --locked --workspace --bin rootstock --bin soak --release
	$(CARGO_TARGET_DIR)/release/soak --minutes $(MINUTES) $(if $(SEED),--seed $(SEED)) --binary $(BINARY)

# These two need neither wasmtime nor kube, so they build their own crates alone.
simulate:
	cargo run --locked --profile simulation --package rootstock-simulation -- $(FIRST) $(SEEDS)

mutants:
	tests/simulation/mutants.py

dist: $(if $(filter $(RELEASE),$(BINARY)),build)
	scripts/dist $(BINARY) $(CARGO_TARGET_DIR)/guests/$(WASM)/guest dist

image: $(if $(filter $(RELEASE),$(BINARY)),build)
	scripts/image.py $(BINARY) $(CARGO_TARGET_DIR)/rootstock-image.tar

# The chart's copy, which a test compares with the binary's.
crds: wasm-target
	cargo build --locked --workspace --bin rootstock
	$(CARGO_TARGET_DIR)/debug/rootstock crds >deploy/chart/crds/crds.yaml

tools:
	scripts/install-test-tools

lint-tools:
	scripts/install-test-tools lint
	@(cargo clippy --version && cargo fmt --version) >/dev/null 2>&1 || rustup component add clippy rustfmt

wasm-target:
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)
