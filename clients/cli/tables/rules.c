// Rules, spelled out for people or as JSON.
#include "clients/cli/tables/tables.h"

#include "clients/cli/addresses.h"
#include "clients/cli/terminal.h"
#include "unwind/emit/pieces.h"
#include "unwind/tables/expression.h"

#include <inttypes.h>
#include <stdio.h>

struct printer {
	const struct index *index;
	bool json;
	struct buffer text;
	struct arena names;		      // of the row at hand
	const struct index_function *heading; // the function that the last row was in
};

struct row {
	uint64_t start, end;
	const struct rule *rule;
	const struct index_function *function;
};

static const struct {
	enum rule_flag flag;
	const char *key, *words;
} flags[] = {
	{ RULE_OUTERMOST, "outermost", "outermost" },
	{ RULE_SIGNAL_FRAME, "signal_frame", "signal frame" },
	{ RULE_SIGNED_RETURN, "signed_return", "signed return" },
};

static const char *register_name(const struct printer *p, unsigned slot)
{
	return slot < p->index->arch->register_count ? p->index->arch->registers[slot].name : "?";
}

// Brackets mean the word at that address. The text lasts until the next call.
static const char *describe(struct printer *p, const struct rule *rule, const struct recipe *recipe)
{
	struct buffer *text = &p->text;
	bool loads = recipe->kind == RECIPE_AT_CFA || recipe->kind == RECIPE_AT_EXPRESSION;
	text->size = 0;
	buffer_text(text, loads ? "[" : "");
	switch (recipe->kind) {
	case RECIPE_AT_CFA:
	case RECIPE_CFA:
		buffer_printf(text, "cfa%+" PRId32, recipe->offset);
		break;
	case RECIPE_REGISTER:
		buffer_printf(text, "%s%+" PRId32, register_name(p, recipe->base), recipe->offset);
		break;
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		buffer_text(text, loads ? "" : "(");
		expression_describe(text, recipe_expression(rule, recipe), p->index->arch,
				    p->index->header->big_endian);
		buffer_text(text, loads ? "" : ")");
		break;
	default:
		return recipe->kind == RECIPE_UNDEFINED ? "undefined" : "unknown";
	}
	buffer_text(text, loads ? "]" : "");
	return buffer_string(text);
}

static void print_json(struct printer *p, const struct row *row)
{
	const struct rule *rule = row->rule;
	struct buffer line = { 0 };
	struct json_writer w = { .out = &line };
	bool has_caller = !(rule->flags & RULE_OUTERMOST);
	jw_object(&w, NULL);
	jw_hex(&w, "start", row->start, 2 * p->index->arch->word_size);
	jw_hex(&w, "end", row->end, 2 * p->index->arch->word_size);
	jw_string(&w, "function", function_name(p->index, row->function, &p->names));
	jw_string(&w, "source", rule_source_name(rule->source));
	jw_string(&w, "cfa", has_caller ? describe(p, rule, &rule->cfa) : NULL);
	jw_string(&w, "return_register",
		  has_caller ? register_name(p, rule->return_register) : NULL);
	jw_object(&w, "registers");
	for (size_t i = 0; i < rule->count; i++)
		jw_string(&w, register_name(p, rule->saved[i].target),
			  describe(p, rule, &rule->saved[i]));
	jw_end_object(&w);
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		jw_bool(&w, flags[i].key, rule->flags & flags[i].flag);
	jw_end_object(&w);
	puts(buffer_string(&line));
	buffer_deinit(&line);
}

static void print_text(struct printer *p, const struct row *row)
{
	const struct rule *rule = row->rule;
	if (row->function != p->heading) {
		print(STYLE_STRONG, "%s",
		      function_name(p->index, row->function, &p->names) ?: "??");
		end_line();
	}
	p->heading = row->function;
	print(STYLE_PLACE, "  0x%06" PRIx64 "-0x%06" PRIx64, row->start, row->end);
	print(STYLE_FAINT, "  %s", rule_source_name(rule->source));
	if (!(rule->flags & RULE_OUTERMOST))
		print(STYLE_PLAIN, "  cfa=%s", describe(p, rule, &rule->cfa));
	for (size_t i = 0; i < rule->count; i++)
		print(STYLE_PLAIN, "  %s=%s", register_name(p, rule->saved[i].target),
		      describe(p, rule, &rule->saved[i]));
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (rule->flags & flags[i].flag)
			print(STYLE_CAUTION, "  %s", flags[i].words);
	end_line();
}

// Returns whether there is a rule. `at` is the offset whose function the row is listed under.
static bool print_row(struct printer *p, uint32_t number, uint64_t at)
{
	const struct index *index = p->index;
	struct row row = { .rule = index_row_rule(index, number),
			   .function = index_function(index, at) };
	if (!row.rule)
		return false;
	// The last row is always a gap.
	row.start = index->header->base + address_map_offset(&index->rows, number);
	row.end = index->header->base + address_map_offset(&index->rows, number + 1);
	if (p->json)
		print_json(p, &row);
	else
		print_text(p, &row);
	arena_deinit(&p->names);
	return true;
}

void print_rules(const struct binary *binary, bool json)
{
	struct printer p = { .index = binary->index, .json = json };
	for (uint32_t i = 0; i < p.index->rows.count; i++)
		print_row(&p, i, address_map_offset(&p.index->rows, i));
	buffer_deinit(&p.text);
}

bool print_rule_at(const struct binary *binary, uint64_t address, bool json)
{
	struct printer p = { .index = binary->index, .json = json };
	uint64_t offset = min_u64(address_to_offset(p.index, address), UINT32_MAX);
	bool found = print_row(&p, address_map_find(&p.index->rows, (uint32_t)offset), offset);
	if (!found)
		complain("%s: no rule covers 0x%" PRIx64, binary->path, address);
	buffer_deinit(&p.text);
	return found;
}
