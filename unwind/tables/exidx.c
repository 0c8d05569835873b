#include "unwind/tables/exidx.h"

#include "unwind/tables/exidx_program.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define COMPACT_MODEL 0x80000000 // rather than an offset to something
#define MAX_OPCODES (3 + 4 * UINT8_MAX)

struct entry {
	uint32_t function;
	uint32_t position; // of its second word, in the index
};

typedef VECTOR(struct entry) entry_list;

struct reader {
	struct rule_table *table;
	const struct table_bytes *index;
	struct buffer expressions; // made up for the current rule
};

struct opcodes {
	uint8_t bytes[MAX_OPCODES];
	size_t count;
};

// A signed offset of 31 bits, from the word that holds it.
static uint32_t relative_address(uint32_t word, uint64_t word_address)
{
	return (uint32_t)word_address + (uint32_t)((int32_t)(word << 1) >> 1);
}

// An image from a snapshot has zeros for the pages that were not saved. No entry starts so.
static bool is_hole(struct cursor c)
{
	return cursor_u32(&c) == 0 && !c.failed;
}

// Opcodes run from a word's most significant byte, whatever the byte order.
static void take_opcodes(struct opcodes *opcodes, uint32_t word, unsigned count)
{
	while (count-- > 0)
		opcodes->bytes[opcodes->count++] = (uint8_t)(word >> 8 * count);
}

static bool read_opcodes(struct cursor *c, struct opcodes *opcodes)
{
	uint32_t word = cursor_u32(c);
	unsigned personality = word >> 24 & 0x7f, more_words = 0;
	opcodes->count = 0;
	if (!(word & COMPACT_MODEL)) {
		// What follows a routine's address is its own affair, but gcc and clang agree.
		word = cursor_u32(c);
		more_words = word >> 24;
		take_opcodes(opcodes, word, 3);
	} else if (personality == 0) {
		take_opcodes(opcodes, word, 3);
	} else if (personality <= 2) {
		more_words = word >> 16 & 0xff;
		take_opcodes(opcodes, word, 2);
	} else {
		return false;
	}
	while (more_words-- > 0)
		take_opcodes(opcodes, cursor_u32(c), 4);
	return !c->failed;
}

static enum exidx_outcome read_rule(struct reader *r, const struct entry *entry,
				    struct draft_rule *rule)
{
	const struct table_bytes *index = r->index;
	struct bytes words = bytes_clip(index->contents, entry->position, 4);
	struct cursor c = cursor_over(words, index->big_endian);
	uint32_t word = cursor_u32(&c);
	// Only the next entry says where this one ends.
	struct cursor next = cursor_at(index->contents, entry->position + 4, index->big_endian);
	if (word == CANNOT_UNWIND || is_hole(next))
		return EXIDX_REFUSED;
	if (cursor_left(&next) > 0 && cursor_left(&next) < ENTRY_SIZE)
		return EXIDX_DAMAGED;
	if (!(word & COMPACT_MODEL)) {
		rule_table_spend(r->table, index->object->segment_count);
		words = object_bytes_at(index->object,
					relative_address(word, index->address + entry->position));
	}
	struct opcodes opcodes;
	c = cursor_over(words, index->big_endian);
	if (is_hole(c))
		return EXIDX_REFUSED;
	bool is_whole = read_opcodes(&c, &opcodes);
	if (!rule_table_spend(r->table, opcodes.count) || !is_whole)
		return EXIDX_DAMAGED;
	return exidx_run((struct bytes){ opcodes.bytes, opcodes.count }, r->table->arch,
			 &r->expressions, rule);
}

static int by_function(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return COMPARE(a->function, b->function) ?: COMPARE(a->position, b->position);
}

static entry_list sorted_entries(const struct reader *r)
{
	entry_list entries = { 0 };
	struct cursor c = cursor_over(r->index->contents, r->index->big_endian);
	while (cursor_left(&c) >= ENTRY_SIZE) {
		uint64_t here = r->index->address + c.pos;
		bool is_present = !is_hole(c);
		uint32_t function =
			relative_address(cursor_u32(&c), here) & ~r->table->arch->mode_bit;
		if (is_present)
			vector_push(&entries, (struct entry){ function, (uint32_t)c.pos });
		cursor_skip(&c, 4);
	}
	vector_sort(&entries, by_function);
	return entries;
}

void exidx_compile(struct rule_table *table, const struct table_bytes *index)
{
	struct reader r = { .table = table, .index = index };
	entry_list entries = sorted_entries(&r);
	size_t damaged = 0;
	for (size_t i = 0; i < entries.count && table->budget > 0; i++) {
		const struct entry *entry = &entries.items[i];
		uint64_t end = i + 1 < entries.count ? entry[1].function : table->code.end;
		struct draft_rule rule;
		// A refusal is no outermost frame: linkers put one over all code without tables.
		enum exidx_outcome outcome = read_rule(&r, entry, &rule);
		if (outcome == EXIDX_UNWINDS) {
			rule_table_begin_function(table, end - entry->function, false);
			rule_table_add(table, entry->function, end, &rule);
		}
		damaged += outcome == EXIDX_DAMAGED;
	}
	if (damaged)
		warn(table->warnings,
		     ".ARM.exidx has damaged entries (%zu), which were passed over", damaged);
	table->rows.failed |= entries.failed || r.expressions.failed;
	vector_deinit(&entries);
	buffer_deinit(&r.expressions);
}
