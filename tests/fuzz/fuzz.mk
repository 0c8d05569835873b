# Fuzzing. docs/testing.md has the method.

FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=

.PHONY: fuzz fuzz-check fuzz-tools

fuzz: fuzz-tools
	@$(FUZZ_RUNNER) --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-check: fuzz-tools
	@$(FUZZ_RUNNER) $(FUZZ_TARGETS)

FUZZ_RUNNER = PYTHONPATH=tests/system $(VENV)/bin/python tests/fuzz/campaign.py

# One after the other, as each uses every core. Valgrind cannot read clang's DWARF 5.
fuzz-tools:
	@$(PACKAGES) install build test sanitize fuzz
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/unspool $(VENV)/installed
	@$(MAKE) $(PARALLEL) --silent $(FUZZ)/sanitized/fuzzer BUILD=$(FUZZ)/sanitized CC=clang \
		CFLAGS='-O1 -gline-tables-only $(SANITIZERS) $(FUZZ_GUIDANCE)'
	@$(MAKE) $(PARALLEL) --silent $(FUZZ)/measured/fuzzer BUILD=$(FUZZ)/measured CC=clang \
		CFLAGS='-O1 -gdwarf-4 -gline-tables-only -fprofile-instr-generate -fcoverage-mapping'

# Less than -fsanitize=fuzzer-no-link, whose depth of the stack differs from run to run.
FUZZ_GUIDANCE := -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp \
	-fsanitize-coverage-ignorelist=tests/fuzz/unguided.txt

FUZZ_STAND_INS := filing_start unstored_add token_find spawn_self spawn_end

$(BUILD)/libroutes.a: $(filter-out %/server/main.o %/api/routes.o %/api/web/web.o,$(SERVER_OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/fuzzer: $(call objects_in,tests/fuzz) $(BUILD)/libroutes.a $(BUILD)/libengine.a
	$(LINK) -fsanitize=fuzzer $(FUZZ_STAND_INS:%=-Wl,--wrap=%) $(UNWIND_LIBS) $(SERVER_LIBS)
