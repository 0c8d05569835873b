// A symbol file that the server holds, for people.
#include "base/text.h"
#include "clients/cli/members.h"
#include "clients/cli/symbols/symbols.h"
#include "clients/cli/terminal.h"

#define MAX_SHOWN_LABELS 3

static bool is_form(const json_t *file, const char *form)
{
	return strcmp(member_text(file, "form") ?: "elf", form) == 0;
}

bool is_companion(const json_t *file)
{
	return !is_form(file, "elf") && !is_form(file, "breakpad");
}

// Elsewhere than on Linux, symbols go by the debug id.
static const char *symbol_file_id(const json_t *file)
{
	const char *code_id = member_text(file, "code_id"),
		   *debug_id = member_text(file, "debug_id");
	return is_form(file, "breakpad") ? debug_id : code_id ?: debug_id;
}

// Prints what the file has, or what it lacks. Returns whether there was any.
static bool print_contents(const json_t *file, bool has, const char *before_first)
{
	static const char *const contents[][2] = {
		{ "has_unwind_tables", "unwind tables" },
		{ "has_names", "names" },
		{ "has_lines", "lines" },
		{ "has_inlines", "inlines" },
	};
	bool any = false;
	// To have no inlines is no fault, so that goes unsaid.
	for (size_t i = 0; i < COUNT_OF(contents) - !has; i++) {
		if (json_is_true(json_object_get(file, contents[i][0])) != has)
			continue;
		const char *between = has ? ", " : " or ";
		print(has ? STYLE_PLAIN : STYLE_CAUTION, "%s%s", any ? between : before_first,
		      contents[i][1]);
		any = true;
	}
	return any;
}

static void print_origins(const json_t *file)
{
	const json_t *labels = json_object_get(file, "labels");
	size_t count = json_array_size(labels);
	for (size_t i = 0; i < count && i < MAX_SHOWN_LABELS; i++) {
		const char *product = member_text(json_array_get(labels, i), "product"),
			   *version = member_text(json_array_get(labels, i), "version");
		print(STYLE_PLACE, "%s%s%s%s", i ? ", " : "  ", product ?: "",
		      product && version ? " " : "", version ?: "");
	}
	if (count > MAX_SHOWN_LABELS)
		print(STYLE_PLACE, " and more");
	if (member_text(file, "upstream"))
		print(STYLE_FAINT, "  from %s", member_text(file, "upstream"));
}

static void print_expiry(const json_t *file)
{
	const char *last_used = member_text(file, "last_used");
	if (json_is_true(json_object_get(file, "pinned")))
		print(STYLE_PLAIN, "  pinned");
	else if (last_used)
		print(STYLE_FAINT, "  last used %.10s", last_used);
}

void print_symbol_file(const json_t *file, const char *outcome)
{
	print(STYLE_PLAIN, "%s", outcome);
	// An upload has a path, and may be held under another name.
	const char *path = member_text(file, "path");
	print(STYLE_STRONG, "%-20s", path ? text_base_name(path) : member_text(file, "name") ?: "?");
	const char *id = symbol_file_id(file), *sha256 = member_text(file, "sha256");
	print(STYLE_FAINT, "  %-40s  %-7s ", id ?: sha256 ?: "?", member_text(file, "arch") ?: "?");
	if (!is_companion(file)) {
		bool has_any = print_contents(file, true, "");
		print_contents(file, false, has_any ? "; no " : "no ");
	} else {
		print(STYLE_PLAIN, "%s debug information",
		      is_form(file, "dwz") ? "shared" : "split");
	}
	print_origins(file);
	if (!*outcome) // an upload or a pin has just changed it, and says so
		print_expiry(file);
	end_line();
}

bool has_notes(const json_t *file)
{
	return json_array_size(json_object_get(file, "warnings")) > 0 ||
	       json_array_size(json_object_get(file, "advice")) > 0;
}

void print_notes(const json_t *file)
{
	size_t i;
	const json_t *note;
	json_array_foreach(json_object_get(file, "warnings"), i, note) {
		print(STYLE_CAUTION, "  warning: %s", json_string_value(note) ?: "?");
		end_line();
	}
	json_array_foreach(json_object_get(file, "advice"), i, note) {
		print(STYLE_PLAIN, "  %s", json_string_value(note) ?: "?");
		end_line();
	}
}
