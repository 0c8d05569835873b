# `make capture CC=...`. It needs only that compiler and the binutils that came with it, and shares
# no objects with the rest of the build.

# musl's wrapper gives the same answer as the compiler beneath it, so its headers are asked too.
capture_target = $(shell triple=$$($(CC) -dumpmachine) && \
	if echo __GLIBC__ | $(CC) -include limits.h -E -P - | grep -qx __GLIBC__; \
	then echo $$triple | sed s/-gnu/-musl/; else echo $$triple; fi)
capture_tool = $(shell $(CC) -print-prog-name=$(1))

.PHONY: capture capture-files
capture:
	@$(MAKE) $(PARALLEL) --silent capture-files CAPTURE=$(or $(CAPTURE),$(BUILD)/capture/$(capture_target))

ifdef CAPTURE
# Lazy binding would take kilobytes of a handler's stack, hence -fno-plt. Only the tables that
# -fasynchronous-unwind-tables adds let arm and mips walk through the handler.
CAPTURE_FLAGS := -std=gnu17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. $(WARNINGS) -fPIC -fno-plt \
	-fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections
CAPTURE_OBJECTS := $(patsubst %.c,$(CAPTURE)/obj/%.o,$(call files_in,clients/capture unwind/probe,*.c))

capture-files: $(addprefix $(CAPTURE)/,libunspool-capture.so libunspool-capture.a unspool_capture.h)
	@echo "libunspool-capture is in $(CAPTURE)"

# A flag such as -m32 changes the target without changing its name.
CAPTURE_RECIPE := $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
ifneq ($(file <$(CAPTURE)/obj/recipe),$(CAPTURE_RECIPE))
$(shell mkdir -p $(CAPTURE)/obj)
$(file >$(CAPTURE)/obj/recipe,$(CAPTURE_RECIPE))
endif

$(CAPTURE)/obj/%.o: %.c $(CAPTURE)/obj/recipe
	@mkdir -p $(@D)
	$(CC) $(CAPTURE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fno-sanitize=all -fno-lto -MMD -MP -c -o $@ $<

# It cannot be unloaded, as the kernel holds pointers into it. Each segment would cost every start a
# mapping and a page fault, hence noseparate-code.
$(CAPTURE)/libunspool-capture.so: $(CAPTURE_OBJECTS)
	$(CC) $(CFLAGS) -fno-sanitize=all $(LDFLAGS) -shared -o $@ $^ -pthread -ldl \
		-Wl,-soname,$(@F),-z,now,-z,nodelete,-z,defs,-z,noseparate-code,--gc-sections,--as-needed

# One object, so that using any function brings in the constructor and all that is interposed. Its
# inner names get a prefix: making them local would break mips's relocations.
$(CAPTURE)/libunspool-capture.a: $(CAPTURE_OBJECTS)
	$(CC) $(CFLAGS) -fno-sanitize=all -nostdlib -r -o $(@D)/obj/capture.o $^
	$(call capture_tool,readelf) -sW $(@D)/obj/capture.o | awk '$$5 == "GLOBAL" && \
		$$6 == "HIDDEN" && $$NF !~ /^_/ { print $$NF, "unspool_inner_" $$NF }' >$(@D)/obj/names
	$(call capture_tool,objcopy) --redefine-syms $(@D)/obj/names $(@D)/obj/capture.o
	rm -f $@ && $(call capture_tool,ar) rcs $@ $(@D)/obj/capture.o

$(CAPTURE)/unspool_capture.h: clients/capture/library/unspool_capture.h
	@mkdir -p $(@D)
	cp $< $@

-include $(CAPTURE_OBJECTS:.o=.d)
endif
