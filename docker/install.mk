# `make install`, `make uninstall` and `make deb`. docs/install.md is the manual.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/unspool
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions

HOST_CAPTURE := $(BUILD)/lib/capture
DOCS := README.md CONTRIBUTING.md LICENSE $(wildcard docs/*.* docs/proxies/*) \
	demo/print_report.c unwind/analysis/grouping.rules

.PHONY: host-capture install uninstall deb
all: $(SHARED_LIBRARY) $(MANUAL_FILES) host-capture

# Last, so that the second make reads no list of dependencies that is still being written.
host-capture: | programs $(SHARED_LIBRARY)
	@$(MAKE) $(addprefix $(HOST_CAPTURE)/libunspool-capture.,so a) CAPTURE=$(HOST_CAPTURE) --silent

# The one list of what is installed. It calls $(1) with a way to put a file, its source and its place.
define each_installed_file
$(foreach program,$(PROGRAMS),
$(call $(1),program,$(BUILD)/$(program),$(BINDIR)/$(program))
$(call $(1),template,$(MANUALS)/$(program).1,$(DATADIR)/man/man1/$(program).1)
$(call $(1),data,$(MANUALS)/$(program).bash,$(DATADIR)/bash-completion/completions/$(program))
$(call $(1),data,$(MANUALS)/$(program).zsh,$(ZSHDIR)/_$(program))
$(call $(1),data,$(MANUALS)/$(program).fish,$(DATADIR)/fish/vendor_completions.d/$(program).fish))
$(call $(1),data,$(SHARED_LIBRARY),$(LIBDIR)/$(SONAME))
$(call $(1),link,$(SONAME),$(LIBDIR)/libunspool.so)
$(call $(1),data,clients/libunspool/unspool.h,$(INCLUDEDIR)/unspool.h)
$(call $(1),data,$(HOST_CAPTURE)/libunspool-capture.so,$(LIBDIR)/libunspool-capture.so)
$(call $(1),data,$(HOST_CAPTURE)/libunspool-capture.a,$(LIBDIR)/libunspool-capture.a)
$(call $(1),data,clients/capture/library/unspool_capture.h,$(INCLUDEDIR)/unspool_capture.h)
$(foreach name,libunspool.pc libunspool-capture.pc,
$(call $(1),template,docker/pkgconfig/$(name).in,$(LIBDIR)/pkgconfig/$(name)))
$(call $(1),template,docker/systemd/unspoold.service.in,$(UNITDIR)/unspoold.service)
$(call $(1),data,docker/systemd/unspool.sysusers,$(PREFIX)/lib/sysusers.d/unspool.conf)
$(foreach page,$(DOCS),
$(call $(1),data,$(page),$(DOCDIR)/$(page)))
endef

put_program = install -m 755 $(1) $(2)
put_data = install -m 644 $(1) $(2)
put_link = ln -sfn $(1) $(2)
put_template = sed -e 's|@prefix@|$(PREFIX)|; s|@bindir@|$(BINDIR)|; s|@libdir@|$(LIBDIR)|' \
	-e 's|@includedir@|$(INCLUDEDIR)|; s|@docdir@|$(DOCDIR)|; s|@version@|$(VERSION)|' $(1) >$(2)
put_file = @umask 022 && mkdir -p '$(DESTDIR)$(dir $(3))' && rm -f '$(DESTDIR)$(3)' && \
	$(call put_$(1),$(2),'$(DESTDIR)$(3)')
remove_file = @rm -f '$(DESTDIR)$(3)'

# The loader finds a library in /usr/local/lib only through its cache.
REFRESH_LOADER = $(if $(DESTDIR),,@[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

install: all
	$(call each_installed_file,put_file)
	$(REFRESH_LOADER)
	@echo "Unspool $(VERSION) is in $(DESTDIR)$(PREFIX)"

uninstall:
	$(call each_installed_file,remove_file)
	@[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete
	$(REFRESH_LOADER)

deb:
	@$(PACKAGES) install build deb
	@MAKEFLAGS= sh docker/build_deb.sh $(VERSION) $(BUILD)/deb
