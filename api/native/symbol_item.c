#include "api/native/symbol_item.h"

#include "api/native/list.h"
#include "store/clock.h"
#include "store/string_pack.h"

#include <fnmatch.h>
#include <stdio.h>

// Code that is not optimised has no inlines to lack, so only dump_syms is asked for them.
static const struct content_kind {
	enum content_bit bit;
	const char *name, *member;
	const char *elf_advice, *breakpad_advice;
} kinds[] = {
	{ HAS_UNWIND_TABLES, "unwind_tables", "has_unwind_tables",
	  "for unwind tables, upload the binary as well as its debug file, and compile with "
	  "-fasynchronous-unwind-tables",
	  "for unwind tables, upload the executable or library too, or what dump_syms makes of "
	  "it" },
	{ HAS_NAMES, "names", "has_names", NULL, NULL },
	{ HAS_LINES, "lines", "has_lines",
	  "for lines, compile with -g, and upload the binary before it is stripped, or its debug "
	  "file",
	  "for lines, upload the PDB, the dSYM or the binary before it is stripped, or what "
	  "dump_syms makes of that" },
	{ HAS_INLINES, "inlines", "has_inlines", NULL,
	  "for inlined calls, run dump_syms with --inlines" },
};

static unsigned lacking(const struct listed_file *listed)
{
	bool is_a_module = !listed->is_companion && !listed->serves_others;
	return is_a_module ? ~listed->contents : 0;
}

static void write_namesake(struct json_writer *w, const struct symbol_file *other)
{
	char text[512];
	const char *build_id = strcmp(other->form, "elf") == 0 ? other->code_id : NULL;
	snprintf(text, sizeof text,
		 "the %.255s that is held has lines, but is of another build, %.128s", other->name,
		 build_id ?: other->debug_id);
	jw_string(w, NULL, text);
}

static void write_advice(struct json_writer *w, const struct listed_file *listed)
{
	const struct symbol_file *file = &listed->file;
	bool is_breakpad = strcmp(file->form, "breakpad") == 0;
	unsigned lacks = lacking(listed);
	// One step at a time. What was converted here keeps its own name, and had --inlines.
	if (lacks & HAS_LINES || fnmatch("*.sym", file->name, 0) != 0)
		lacks &= ~HAS_INLINES;
	jw_array(w, "advice");
	for (const struct content_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		const char *advice = is_breakpad ? kind->breakpad_advice : kind->elf_advice;
		if (lacks & kind->bit && advice)
			jw_string(w, NULL, advice);
	}
	if (lacks & HAS_LINES && listed->namesake.number)
		write_namesake(w, &listed->namesake);
	if (listed->is_companion && !listed->serves_others)
		jw_string(
			w, NULL,
			"nothing that is held links to this; upload the binary or debug file that "
			"it belongs to");
	if (!listed->is_companion && !listed->serves_others && !is_breakpad && !file->code_id)
		jw_string(w, NULL, "to be matched for certain, link with -Wl,--build-id");
	jw_end_array(w);
}

static void write_labels(struct json_writer *w, struct bytes labels)
{
	jw_array(w, "labels");
	for (const char *product; (product = pack_next(&labels));) {
		const char *version = pack_next(&labels) ?: "";
		jw_object(w, NULL);
		jw_string(w, "product", *product ? product : NULL);
		jw_string(w, "version", *version ? version : NULL);
		jw_end_object(w);
	}
	jw_end_array(w);
}

void write_symbol_file(struct json_writer *w, const struct listed_file *listed)
{
	const struct symbol_file *file = &listed->file;
	jw_string(w, "name", file->name);
	jw_string(w, "form", file->form);
	jw_string(w, "code_id", file->code_id);
	jw_string(w, "debug_id", file->debug_id);
	jw_string(w, "arch", file->arch);
	jw_uint(w, "size", file->size);
	jw_string(w, "sha256", file->sha256);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		jw_bool(w, kinds[i].member, file->contents & kinds[i].bit);
	jw_array(w, "lacks");
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (lacking(listed) & kinds[i].bit)
			jw_string(w, NULL, kinds[i].name);
	jw_end_array(w);
	write_advice(w, listed);
	write_strings(w, "warnings", listed->warnings);
	write_labels(w, listed->labels);
	jw_string(w, "upstream", file->upstream);
	if (!listed->can_expire && !listed->is_pinned)
		return;
	jw_bool(w, "pinned", listed->is_pinned);
	jw_time(w, "last_used", listed->last_used / SECOND);
}
