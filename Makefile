# `make` builds everything into build/. CONTRIBUTING.md lists the other targets, and docs/install.md
# those that install.

BUILD ?= build
CFLAGS ?= -O2 -g
VENV ?= build/venv
WEB := clients/web
PROGRAMS := unspool unspoold
VERSION := $(shell sed -n 's/^.define UNSPOOL_VERSION "\(.*\)"/\1/p' unwind/include/engine.h)
MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:

# Debian ships llhttp as source.
LLHTTP_SOURCE ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp
LIBPQ_INCLUDE ?= /usr/include/postgresql

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
# Fortifying needs optimisation, and hides calls from a sanitizer.
FORTIFY = $(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),$(if $(filter -fsanitize=%,$(CFLAGS)),, \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HOST_CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
BRANCH_PROTECTION_x86_64 := -fcf-protection
BRANCH_PROTECTION_aarch64 := -mbranch-protection=standard
HARDENING = $(FORTIFY) -fPIC -fno-semantic-interposition -fstack-protector-strong \
	-fstack-clash-protection $(BRANCH_PROTECTION_$(HOST_CPU))
LINK_HARDENING := -pie -Wl,-z,relro,-z,now,-z,noexecstack
PROJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE -I. -isystem $(LLHTTP_INCLUDE) -isystem $(LIBPQ_INCLUDE) \
	-pthread $(WARNINGS) -DWEB_FILES='"$(BUILD)/web"'
UNWIND_LIBS := -lelf -ljansson -liberty -ldeflate -lzstd -llzma -lz
# Loading shared libraries would be a third of `unspool walk`, so it takes archives where it can.
# CLI_LIBS='$(UNWIND_LIBS)' links them all as shared libraries, as does any -L in LDFLAGS.
archive_or_shared = $(or $(filter /%,$(shell $(CC) -print-file-name=lib$(1:-l%=%).a)),$(1))
CLI_LIBS = $(if $(filter -L%,$(LDFLAGS)),$(UNWIND_LIBS), \
	$(foreach library,$(UNWIND_LIBS),$(call archive_or_shared,$(library))))
SERVER_LIBS := -luv -lsqlite3 -lcrypto -lseccomp

files_in = $(sort $(shell find $(1) -name node_modules -prune -o -name '$(2)' -print 2>/dev/null))
objects_in = $(patsubst %.c,$(BUILD)/obj/%.o,$(call files_in,$(1),*.c))

LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,llhttp.o api.o http.o)
SERVER_OBJECTS := $(call objects_in,server api store) $(LLHTTP_OBJECTS)
CLI_OBJECTS := $(filter-out $(call objects_in,clients/capture/library), \
	$(call objects_in,clients/cli clients/capture))
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(call files_in,tests/unit,test_*.c))

PACKAGES := CC='$(CC)' CPPFLAGS='$(CPPFLAGS) -I$(LIBPQ_INCLUDE)' LLHTTP_SOURCE='$(LLHTTP_SOURCE)' \
	sh tests/tools/packages.sh
# A second make starts after the packages are in, and uses every core unless told otherwise.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
LINK = $(CC) -pthread $(LINK_HARDENING) $(CFLAGS) $(LDFLAGS) -o $@ $^

# Building

.PHONY: all programs units clean
all: programs
programs: $(PROGRAMS:%=$(BUILD)/%)
units: $(UNIT_TESTS) $(BUILD)/unspoold-frail $(BUILD)/bench/load $(BUILD)/cuts $(BUILD)/oracle

$(BUILD)/libengine.a: $(call objects_in,base arch unwind packages)
$(BUILD)/libserver.a: $(filter-out %/server/main.o,$(SERVER_OBJECTS))
$(BUILD)/libwriter.a: $(filter-out %/spool.o,$(filter $(BUILD)/obj/clients/capture/%,$(CLI_OBJECTS)))
$(BUILD)/libengine.a $(BUILD)/libserver.a $(BUILD)/libwriter.a:
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/unspool: $(CLI_OBJECTS) $(BUILD)/libengine.a
	$(LINK) $(CLI_LIBS)

$(BUILD)/unspoold-frail: $(call objects_in,tests/frail)
$(BUILD)/unspoold $(BUILD)/unspoold-frail: $(SERVER_OBJECTS) $(BUILD)/libengine.a
	$(LINK) $(UNWIND_LIBS) $(SERVER_LIBS)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(BUILD)/libserver.a $(BUILD)/libwriter.a \
		$(BUILD)/libengine.a
	@mkdir -p $(@D)
	$(LINK) $(UNWIND_LIBS) $(SERVER_LIBS) -lcmocka

$(BUILD)/cuts: $(call objects_in,tests/cuts) $(BUILD)/libengine.a
$(BUILD)/oracle: $(call objects_in,tests/oracle) $(BUILD)/libengine.a
$(BUILD)/cuts $(BUILD)/oracle:
	$(LINK) $(UNWIND_LIBS)

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/tests/unit/test_strides.o: PROJECT_FLAGS += -fno-omit-frame-pointer
$(BUILD)/obj/api/native/openapi.o: api/native/openapi.json
$(BUILD)/obj/api/web/web.o: $(BUILD)/web/index.html
$(BUILD)/obj/unwind/analysis/rules.o: unwind/analysis/grouping.rules

# The source is no prerequisite, or its absence would be make's complaint and not ours.
$(LLHTTP_OBJECTS): $(BUILD)/obj/llhttp/%.o: $(wildcard $(LLHTTP_SOURCE)/*.c) | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(CC) -I$(LLHTTP_INCLUDE) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -w -c -o $@ $(LLHTTP_SOURCE)/$*.c

# Bundling takes three packages, and checking the rest. `npm ci` starts by emptying the folder, which
# every BUILD shares: hence the lock, and the second look once that is held.
WEB_BUILDERS := $(WEB)/node_modules/installed
WEB_CHECKERS := $(WEB)/node_modules/installed-all
npm_ci = flock $(WEB) sh -c 'test $@ -nt $< || { (cd $(WEB) && \
	npm ci $(1) --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null) && touch $(2); }'

$(WEB_BUILDERS): $(WEB)/package-lock.json | $(BUILD)/libraries-found
	@$(call npm_ci,--omit=dev,$@)

$(WEB_CHECKERS): $(WEB)/package-lock.json
	@$(call npm_ci,--include=dev,$(WEB_BUILDERS) $@)

$(BUILD)/web/index.html: $(WEB_BUILDERS) $(WEB)/build.js $(WEB)/tsconfig.json \
		$(filter-out %.d.ts,$(call files_in,$(WEB)/src,*.*))
	flock $(WEB) node $(WEB)/build.js $(@D)

$(BUILD)/libraries-found: tests/tools/packages.sh
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf $(BUILD)

-include $(call files_in,$(BUILD)/obj,*.d)
include clients/capture/library/library.mk
include clients/libunspool/libunspool.mk
include docs/manuals/manuals.mk
include docker/install.mk
include tests/bench/bench.mk
include tests/fuzz/fuzz.mk

# Running

.PHONY: peers demo oracle test test-all test-long soak sanitize races
export UNSPOOL_BUILD := $(BUILD)

$(VENV)/installed: tests/tools/requirements.txt
$(VENV)/installed-large: tests/tools/requirements-large.txt | $(VENV)/installed
$(VENV)/installed $(VENV)/installed-large:
	@echo "Installing into $(VENV):" $$(cat $^)
	@python3 -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $^
	@touch $@

# Mozilla's tools, for the tests to compare with. They get little work, and so are built for speed
# of building: unoptimised, and sharing what they can. Takes a crate, its version and options.
install_peer = build/peers/bin/$(1) --version 2>/dev/null | grep -qwF $(2) || { \
	echo "Building $(1) $(2) into build/peers" && \
	CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_INCREMENTAL=0 MAKEFLAGS= \
	cargo install --quiet --locked --debug --force --root build/peers \
		--target-dir build/peers/target $(1) --version $(2) $(3); }

peers:
	@$(call install_peer,dump_syms,2.3.9,--no-default-features --features cli)
	@$(call install_peer,minidump-stackwalk,0.27.0)
	@rm -rf build/peers/target

demo:
	@$(PACKAGES) install build
	@echo "Building Unspool"
	@$(MAKE) $(PARALLEL) --silent programs
	@CC='$(CC)' sh demo/demo.sh $(BUILD)

oracle:
	@$(PACKAGES) install build large
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/unspool $(BUILD)/oracle
	@PYTHONPATH=tests/system python3 tests/oracle/report.py $(RUNS)

# One more than there are cores, as some tests spend their time waiting for a server's timers.
PYTEST_WORKERS := -n $(shell expr $$(nproc) + 1) --dist worksteal
test: MARKERS := not large and not soak
test-all: MARKERS := not soak
test-long: MARKERS := soak
test-all: PURPOSES := large
test-long: PURPOSES := large soak
test-all test-long: PEERS := peers $(VENV)/installed-large
test test-all: UNITS := $(if $(TESTS),,$(UNIT_TESTS))
test test-all test-long:
	@$(PACKAGES) install build test $(PURPOSES)
	@$(if $(PURPOSES),$(MAKE) --silent $(WEB_CHECKERS))
	@$(MAKE) $(PARALLEL) --silent all units $(VENV)/installed $(PEERS)
	@$(VENV)/bin/python tests/tools/run_tests.py $(UNITS) -- \
		-q $(PYTEST_WORKERS) -m '$(MARKERS)' $(TESTS)

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitize:
	@$(PACKAGES) install build test sanitize
	@$(MAKE) test BUILD=$(BUILD)/sanitized CC=clang CFLAGS='-O1 -g $(SANITIZERS)'

# ThreadSanitizer has no room for itself where addresses are as random as new kernels make them.
CONCURRENT_TESTS := $(addprefix tests/system/test_,$(addsuffix .py,durability resilience backup \
	deletion reprocessing webhooks metrics server_crashes server_faults server_symbols \
	server_shortcuts server_upstream))
races:
	@$(PACKAGES) install build test sanitize
	@setarch --addr-no-randomize $(MAKE) test BUILD=$(BUILD)/threaded CC=clang \
		CFLAGS='-O1 -g -fsanitize=thread' TESTS="$(TESTS) $(CONCURRENT_TESTS)"

# Failing allocations go under the sanitizers, as only there would a leak show. Loads are measured,
# and so have the machine to themselves. CI has no time for several nodes under the sanitizers.
ALLOCATIONS := tests/system/test_allocations.py
LOADS := tests/system/test_load.py
ON_NODES := -m large $(addprefix tests/system/test_,cluster.py cluster_faults.py migrate.py s3.py)
soak:
	@$(if $(TESTS),$(MAKE) test-long,bash tests/tools/steps.sh \
		'sanitize TESTS=-m soak $(ALLOCATIONS)' 'races TESTS=-m soak' \
		'test-long TESTS=--ignore $(ALLOCATIONS) --ignore $(LOADS)' \
		'test-long TESTS=-n0 $(LOADS)' \
		'sanitize TESTS=$(ON_NODES)' 'races TESTS=$(ON_NODES)')

# Checking

C_FILES := $(call files_in,base arch unwind packages store api server clients demo tests,*.[ch]) \
	$(call files_in,tests,*.cc) $(call files_in,tests,*.cpp)
TIDY_CHECKS := $(addprefix tidy/,$(filter-out %.h,$(C_FILES)))
LINT_CHECKS := lint-format lint-includes lint-python lint-web lint-rust lint-gcc lint-clang $(TIDY_CHECKS)
PRETTIER := node_modules/.bin/prettier --log-level warn --ignore-path ../../.gitignore .
.PHONY: lint format $(LINT_CHECKS)

# The analyzer's budget for each function, which is nearly all of the time. One file gets clang's
# default, and the whole tree that of clang's shallow mode.
ANALYZER_NODES ?= 225000
lint: export ANALYZER_NODES = 75000
lint:
	@$(PACKAGES) install build lint
	@$(MAKE) --silent $(WEB_CHECKERS)
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync $(LINT_CHECKS)

format:
	@$(PACKAGES) install lint
	@$(MAKE) --silent $(VENV)/installed $(WEB_CHECKERS)
	@clang-format -i $(C_FILES)
	@$(VENV)/bin/ruff format --quiet
	@cd $(WEB) && $(PRETTIER) --write

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-includes:
	python3 tests/tools/check_includes.py

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/ruff format --quiet --diff
	$(VENV)/bin/mypy --no-error-summary

lint-web: $(WEB_CHECKERS)
	cd $(WEB) && node_modules/.bin/openapi-typescript ../../api/native/openapi.json \
		--default-non-nullable=false --output src/model/openapi.d.ts >/dev/null
	cd $(WEB) && node_modules/.bin/tsc
	cd $(WEB) && node_modules/.bin/eslint --max-warnings 0
	cd $(WEB) && $(PRETTIER) --check

lint-gcc lint-clang: lint-%:
	$(MAKE) all units capture bench-tools BUILD=$(BUILD)/strict-$* CC=$* CFLAGS='-O2 -Werror'

# Without carets, it also stops counting aloud the warnings that it hid in system headers.
$(TIDY_CHECKS): tidy/%:
	clang-tidy --quiet $* -- $(if $(filter %.c,$*),$(PROJECT_FLAGS),-std=gnu++17) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
