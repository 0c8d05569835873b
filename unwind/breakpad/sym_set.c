#include "unwind/breakpad/sym_set.h"

#include "unwind/breakpad/sym_rules.h"

#include <inttypes.h>

#define NO_NAME UINT32_MAX

static int richest_first(const void *left, const void *right)
{
	const struct sym_member *a = left, *b = right;
	struct bytes x = a->file.whole, y = b->file.whole;
	return COMPARE(b->kinds & SYM_INLINE, a->kinds & SYM_INLINE) ?: COMPARE(b->kinds & SYM_LINE, a->kinds & SYM_LINE) ?: COMPARE(y.size, x.size) ?: memcmp(x.data, y.data, x.size);
}

static bool is_start_of_any(const struct sym_member *members, size_t count, struct bytes file)
{
	for (size_t i = 0; i < count; i++)
		if (bytes_equal(bytes_clip(members[i].file.whole, 0, file.size), file))
			return true;
	return false;
}

void sym_set_settle(struct sym_set *set, const char *debug_id, struct warnings *warnings)
{
	if (set->members.count > 1)
		vector_each(member, &set->members)
			member->kinds = sym_survey(&member->file, SYM_INLINE | SYM_LINE);
	vector_sort(&set->members, richest_first);
	size_t kept = 0;
	vector_each(member, &set->members) {
		const char *id = member->file.identity.debug_id ?: "";
		debug_id = debug_id ?: id;
		if (strcmp(id, debug_id) != 0)
			warn(warnings, "a Breakpad file was left out, as its id is %s and not %s",
			     id, debug_id);
		else if (!is_start_of_any(set->members.items, kept, member->file.whole))
			set->members.items[kept++] = *member;
	}
	set->members.count = kept;
}

void sym_set_read(struct sym_set *set, struct code_range code, bool skip_lines)
{
	struct code_range offsets = { 0, code.start - code.base, code.end - code.base };
	vector_each(member, &set->members) {
		const struct arch *arch = member->file.arch;
		sym_read_source(&member->file, offsets, skip_lines, &member->names, &member->map,
				&member->damage);
		vector_each(name, &member->names)
			if (arch && name->end == name->start) // it is a symbol's value, as it stood
				name->end = name->start &= ~(uint32_t)arch->mode_bit;
	}
}

// Each name, and each thing that outranks them all, claims its code; one with no size claims its
// first byte. A claim's value is its place in `claimants`.
struct claims {
	span_list spans;
	VECTOR(const struct sym_name *) claimants;
};

static void claim_for_elf(struct claims *c, uint32_t start, uint32_t end)
{
	vector_push(&c->spans,
		    (struct span){ start, end > start ? end : start + 1, NO_NAME, UINT32_MAX });
}

static void claim_for_members(struct claims *c, const struct sym_set *set)
{
	uint32_t count = (uint32_t)set->members.count;
	for (uint32_t i = 0; i < count; i++) {
		vector_each(name, &set->members.items[i].names) {
			bool is_sized = name->end > name->start;
			uint32_t merit = (name->text ? 2 : 0) + is_sized;
			struct span span = { name->start, is_sized ? name->end : name->start + 1,
					     (uint32_t)c->claimants.count,
					     merit * count + (count - 1 - i) };
			if (vector_push(&c->claimants, name))
				vector_push(&c->spans, span);
		}
	}
}

static const struct sym_name *claimant_of(const struct claims *c, const struct span *span)
{
	return span->value < c->claimants.count ? c->claimants.items[span->value] : NULL;
}

// Where the next claim starts, not counting the rest of one that this cut in two.
static uint32_t next_claim(const struct claims *c, const struct span *span, uint32_t otherwise)
{
	while (++span < c->spans.items + c->spans.count)
		if (!claimant_of(c, span) || claimant_of(c, span)->start == span->start)
			return span->start;
	return otherwise;
}

static int by_start(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

void sym_set_list_names(struct sym_set *set, const elf_symbol_list *symbols,
			const struct source_map *maps, size_t map_count, struct code_range code,
			elf_symbol_list *out)
{
	struct claims c = { 0 };
	vector_each(symbol, symbols) {
		vector_push(out, *symbol);
		claim_for_elf(&c, symbol->start, symbol->sized ? symbol->end : symbol->start);
	}
	for (size_t i = 0; i < map_count; i++)
		vector_each(span, &maps[i].function_spans)
			claim_for_elf(&c, span->start, span->end);
	claim_for_members(&c, set);
	spans_flatten(&c.spans);

	// A name is kept if it holds its own first byte. With no size, it runs to the next claim.
	vector_each(span, &c.spans) {
		const struct sym_name *name = claimant_of(&c, span);
		if (!name || name->start != span->start)
			continue;
		struct elf_symbol symbol = { name->start, name->end, name->text,
					     .sized = name->end > name->start };
		if (!symbol.sized)
			symbol.end = next_claim(&c, span, (uint32_t)(code.end - code.base));
		if (name->text)
			vector_push(out, symbol);
		if (name->arguments_size)
			vector_push(&set->arguments,
				    (struct span){ symbol.start, symbol.end,
						   .value = name->arguments_size });
	}
	if (symbols->count > 0)
		vector_sort(out, by_start);
	out->failed |= c.spans.failed || c.claimants.failed;
	vector_deinit(&c.spans);
	vector_deinit(&c.claimants);
}

void sym_set_compile(struct sym_set *set, const elf_symbol_list *names, struct rule_table *table)
{
	vector_each(member, &set->members)
		if (table->arch && member->file.arch &&
		    member->file.arch->elf_machine == table->arch->elf_machine)
			sym_compile_rules(table, &member->file, names, &set->arguments,
					  &member->damage);
	spans_flatten(&set->arguments);
}

// An editor may have dropped the last newline, after one of the records that tools write last.
static bool ends_early(const struct sym_file *file)
{
	if (!file->ends_mid_line)
		return false;
	const uint8_t *newline = memrchr(file->whole.data, '\n', file->whole.size);
	struct bytes last =
		bytes_from(file->whole, newline ? (size_t)(newline + 1 - file->whole.data) : 0);
	return !bytes_start_with(last, "STACK ") && !bytes_start_with(last, "PUBLIC ");
}

bool sym_set_finish(const struct sym_set *set, struct warnings *warnings)
{
	bool lacked_memory = set->members.failed || set->arguments.failed;
	vector_each(member, &set->members) {
		const struct sym_damage *damage = &member->damage;
		if (damage->count > 0)
			warn(warnings,
			     "a Breakpad file has damaged lines (%" PRIu64 ", from line %" PRIu64
			     " on), which were passed over; check that it was copied whole",
			     damage->count, damage->first_line);
		else if (ends_early(&member->file))
			warn(warnings, "a Breakpad file ends in the middle of a line; check that "
				       "it was copied whole");
		if (damage->has_second_module)
			warn(warnings, "a Breakpad file goes on to a second module, which was left "
				       "out; keep each in a file of its own");
		lacked_memory |= member->names.failed || source_map_lacked_memory(&member->map);
	}
	return !lacked_memory;
}

void sym_set_deinit(struct sym_set *set)
{
	vector_each(member, &set->members) {
		vector_deinit(&member->names);
		source_map_deinit(&member->map);
	}
	vector_deinit(&set->members);
	vector_deinit(&set->arguments);
}
