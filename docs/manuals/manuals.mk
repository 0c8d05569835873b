# Man pages and completions, made from the programs' own --help.

MANUALS := $(BUILD)/manuals
MANUAL_FILES := $(foreach kind,1 bash zsh fish,$(PROGRAMS:%=$(MANUALS)/%.$(kind)))
RELEASE_DATE = $(shell date -u +%F $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)))

$(PROGRAMS:%=$(MANUALS)/%.records): $(MANUALS)/%.records: $(BUILD)/% docs/manuals/describe.sh \
		docs/manuals/read_help.awk
	@mkdir -p $(@D)
	sh docs/manuals/describe.sh $< >$@

$(MANUALS)/%.1: docs/manuals/man.awk $(MANUALS)/%.records docs/manuals/%.roff
	awk -v version=$(VERSION) -v date=$(RELEASE_DATE) -f $^ >$@

define completions_for
$$(MANUALS)/%.$(1): docs/manuals/completions.awk $$(MANUALS)/%.records docs/manuals/completions.$(1)
	awk -v shell=$(1) -f $$^ >$$@
endef
$(foreach shell,bash zsh fish,$(eval $(call completions_for,$(shell))))
