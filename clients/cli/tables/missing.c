// The functions that have no rules, or have them only in part.
#include "clients/cli/tables/tables.h"

#include "clients/cli/terminal.h"
#include "unwind/emit/missing.h"

#include <inttypes.h>
#include <stdio.h>

static void print_json(const struct index *index, const struct missing_rules *gap)
{
	struct buffer line = { 0 };
	struct arena names = { 0 };
	struct json_writer w = { .out = &line };
	jw_object(&w, NULL);
	jw_hex(&w, "start", index->header->base + gap->piece.start, 2 * index->arch->word_size);
	jw_hex(&w, "end", index->header->base + gap->piece.end, 2 * index->arch->word_size);
	jw_string(&w, "function", function_name(index, gap->piece.function, &names));
	jw_string(&w, "section", gap->section);
	jw_bool(&w, "whole_function", gap->is_whole_function);
	jw_end_object(&w);
	puts(buffer_string(&line));
	buffer_deinit(&line);
	arena_deinit(&names);
}

static void print_text(const struct index *index, const struct missing_rules *gap)
{
	struct arena names = { 0 };
	const char *name = function_name(index, gap->piece.function, &names);
	print(STYLE_PLACE, "  0x%06" PRIx64 "-0x%06" PRIx64, index->header->base + gap->piece.start,
	      index->header->base + gap->piece.end);
	print(STYLE_PLAIN, "  %s", name ?: "??");
	if (name && !gap->is_whole_function)
		print(STYLE_FAINT, "  (in part)");
	if (!name && gap->section)
		print(STYLE_FAINT, "  (in %s)", gap->section);
	end_line();
	arena_deinit(&names);
}

bool print_missing(const struct binary *binary, bool json, bool as_section)
{
	missing_list gaps = { 0 };
	find_missing_rules(&binary->object, binary->index, &gaps);
	bool ok = !gaps.failed;
	if (!ok)
		complain("out of memory");
	if (ok && as_section) {
		if (binary->index->rows.count > 0)
			end_line();
		print(STYLE_STRONG,
		      gaps.count ? "Functions with no rules:" : "Every function has rules.");
		end_line();
	}
	for (size_t i = 0; ok && i < gaps.count; i++)
		(json ? print_json : print_text)(binary->index, &gaps.items[i]);
	vector_deinit(&gaps);
	return ok;
}
