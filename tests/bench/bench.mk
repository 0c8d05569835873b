# The benchmarks. docs/performance.md says what each measures.

BENCHES ?= walk processing indexing serving stores footprint growth capture jit triage operations
BENCH_TOOLS := $(addprefix $(BUILD)/bench/,stopwatch load bare_server in_process unwinding)
PEER_CRATE := tests/bench/peers

.PHONY: bench bench-tools bench-peers lint-rust

bench:
	@$(PACKAGES) install build bench
	@$(MAKE) $(PARALLEL) --silent all bench-tools bench-peers
	@set -e; for name in $(BENCHES); do \
		CRASHES=$(CRASHES) PYTHONPATH=tests/system python3 tests/bench/$$name.py; done

bench-tools: $(BENCH_TOOLS)

$(BENCH_TOOLS): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o
	@mkdir -p $(@D)
	$(LINK) $(BENCH_LIBS)

$(BUILD)/bench/load $(BUILD)/bench/bare_server: $(LLHTTP_OBJECTS)
$(BUILD)/bench/bare_server: BENCH_LIBS := -luv -lzstd
$(BUILD)/bench/in_process $(BUILD)/bench/unwinding: $(BUILD)/obj/tests/bench/workload.o \
	$(BUILD)/libengine.a
$(BUILD)/bench/in_process $(BUILD)/bench/unwinding: BENCH_LIBS := $(UNWIND_LIBS)

# Unlike the tests' peers, these are release builds. Takes a crate, its version and options.
install_fast_peer = MAKEFLAGS= cargo install --quiet --locked --root build/bench-peers \
	--target-dir build/bench-peers/target $(1) --version $(2) $(3)

bench-peers:
	@$(call install_fast_peer,dump_syms,2.3.9,--no-default-features --features cli)
	@$(call install_fast_peer,minidump-stackwalk,0.27.0)
	@MAKEFLAGS= cargo build --quiet --locked --release --manifest-path $(PEER_CRATE)/Cargo.toml \
		--target-dir build/bench-peers/target

lint-rust:
	rustfmt --check --edition 2024 $(call files_in,$(PEER_CRATE)/src,*.rs)
