// What a symbol file is and offers: the part that is the same for every form.
#include "unwind/index/describe.h"

#include "base/text.h"
#include "unwind/objects/identity.h"

void summary_add_key(struct object_summary *summary, const char *key)
{
	for (size_t i = 0; i < summary->key_count; i++)
		if (strcmp(summary->keys[i], key) == 0)
			return;
	if (summary->key_count < COUNT_OF(summary->keys))
		summary->keys[summary->key_count++] = key;
}

// A debug file is usually named after its binary.
void unspool_add_name_keys(struct object_summary *summary, const char *name, struct arena *arena)
{
	static const char *const suffixes[] = { "", ".debug", ".dbg", ".sym" };
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		struct bytes stem =
			bytes_without_suffix(bytes_of_string(text_base_name(name)), suffixes[i]);
		if (stem.size > 0)
			summary_add_key(summary, key_for_name(arena, arena_string(arena, stem)));
	}
}

static bool refuse(struct file_type type, struct error *err)
{
	if (type.kind == FILE_MINIDUMP || type.kind == FILE_CORE)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like %s, which is a crash and not a symbol file",
				 type.description);
	return error_set(err, ERR_WRONG_KIND,
			 "this looks like %s, not an ELF executable, library or debug file, or a "
			 "Breakpad symbol file",
			 type.description);
}

bool unspool_describe(struct bytes file, const char *name, struct arena *arena,
		      struct object_summary *summary, struct error *err)
{
	struct file_type type = unspool_file_type(file);
	*summary = (struct object_summary){ 0 };
	bool is_elf = type.kind == FILE_ELF || type.kind == FILE_ELF_OBJECT;
	if (!is_elf && type.kind != FILE_BREAKPAD)
		return refuse(type, err);
	if (!(is_elf ? describe_elf : describe_breakpad)(file, arena, summary, err))
		return false;
	if (!form_is_companion(summary->form)) {
		if (summary->debug_id)
			summary_add_key(summary, key_for_id(arena, summary->debug_id));
		unspool_add_name_keys(summary, name ?: "", arena);
		if (!summary->family && summary->code_id)
			summary->family = arena_printf(arena, "code:%s", summary->code_id);
		if (!summary->family && summary->debug_id)
			summary->family = arena_printf(arena, "debug:%s", summary->debug_id);
	}
	return !arena->failed || error_no_memory(err);
}

static void add_link(struct symbol_links *links, const char *id, struct arena *arena)
{
	struct symbol_link *items = arena_array(arena, links->count + 1, sizeof *items);
	if (!items)
		return;
	for (size_t i = 0; i < links->count; i++)
		items[i] = links->items[i];
	items[links->count].id = id;
	*links = (struct symbol_links){ items, links->count + 1 };
}

bool unspool_inspect(struct bytes file, struct arena *arena, struct object_summary *summary,
		     struct error *err)
{
	bool is_breakpad = summary->form == FORM_BREAKPAD;
	if (!(is_breakpad ? inspect_breakpad : inspect_elf)(file, arena, summary, err))
		return false;
	// An older .sym has only the first 16 bytes of its build id, and so is of another family.
	if (summary->family && summary->debug_id) {
		const char *id = arena_printf(arena, "sym:%s", summary->debug_id);
		if (bytes_start_with(bytes_of_string(summary->family), "code:"))
			add_link(&summary->needs, id, arena);
		else if (is_breakpad)
			add_link(&summary->offers, id, arena);
	}
	return !arena->failed || error_no_memory(err);
}
