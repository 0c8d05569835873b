# `make` builds build/unspool and build/unspoold, and installs nothing.

BUILD ?= build
CFLAGS ?= -O2 -g

# Debian ships llhttp as source.
LLHTTP_SOURCE ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp
LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,llhttp.o api.o http.o)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
PROJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE -I. -isystem $(LLHTTP_INCLUDE) -pthread $(WARNINGS)

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_in = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources_in,$(1)))

UNWIND_LIBS := -lelf -ljansson -liberty -ldeflate -lzstd -lz
SERVER_LIBS := -luv -lsqlite3 -lcrypto

.PHONY: all clean
all: $(BUILD)/unspool $(BUILD)/unspoold

$(BUILD)/libunspool.a: $(call objects_in,base arch unwind)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/unspool: $(call objects_in,clients/cli clients/capture) $(BUILD)/libunspool.a
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(UNWIND_LIBS)

$(BUILD)/unspoold: $(call objects_in,server api store) $(LLHTTP_OBJECTS) $(BUILD)/libunspool.a
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(UNWIND_LIBS) $(SERVER_LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/llhttp/%.o: $(LLHTTP_SOURCE)/%.c
	@mkdir -p $(@D)
	$(CC) -I$(LLHTTP_INCLUDE) $(CPPFLAGS) $(CFLAGS) -w -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
