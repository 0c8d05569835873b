# The shared libunspool. It is linked from the programs' own objects, which is why those are -fPIC.

SONAME := libunspool.so.1
SHARED_LIBRARY := $(BUILD)/lib/$(SONAME)
EXPORTS := clients/libunspool/exports.map
# clang leaves a sanitizer's runtime to the program.
ALL_DEFINED = $(if $(filter -fsanitize=%,$(CFLAGS)),,-z defs)

$(SHARED_LIBRARY): $(call objects_in,clients/libunspool) $(BUILD)/libengine.a $(EXPORTS)
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(filter-out -pie,$(LINK_HARDENING)) $(CFLAGS) $(LDFLAGS) $(ALL_DEFINED) \
		-Wl,-soname,$(SONAME),--version-script=$(EXPORTS),--gc-sections,--as-needed \
		-o $@ $(filter-out $(EXPORTS),$^) $(UNWIND_LIBS)

tidy/demo/print_report.c tidy/tests/programs/session_driver.c: PROJECT_FLAGS += -Iclients/libunspool
