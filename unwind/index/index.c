#include "unwind/index/index.h"

#include "unwind/index/name_pieces.h"

#include <stdlib.h>

struct position {
	struct site site;
	uint64_t end; // 0 if it is the last of its block
};

static bool holds_array(struct bytes part, uint64_t count, size_t size)
{
	return part.size >= count * size;
}

static bool open_parts(struct index *index, struct bytes bytes)
{
	const struct index_header *header = index->header;
	struct bytes *parts = index->parts;
	for (size_t i = 0; i < PART_COUNT; i++) {
		parts[i] = bytes_clip(bytes, header->parts[i].offset, header->parts[i].size);
		if (header->parts[i].offset % 8 != 0 || parts[i].size != header->parts[i].size)
			return false;
	}
	return address_map_open(&index->rows, parts[PART_RULE_MAP]) &&
	       address_map_open(&index->functions, parts[PART_FUNCTION_MAP]) &&
	       address_map_open(&index->returns, parts[PART_RETURN_MAP]) &&
	       address_map_open(&index->landmarks, parts[PART_LANDMARK_MAP]) &&
	       address_map_open(&index->arguments, parts[PART_ARGUMENT_MAP]) &&
	       address_map_open(&index->blocks, parts[PART_BLOCK_MAP]) &&
	       (header->rule_row_size == 2 || header->rule_row_size == 4) &&
	       holds_array(parts[PART_RULE_ROWS], index->rows.count, header->rule_row_size) &&
	       holds_array(parts[PART_RETURNS], index->returns.count, 1) &&
	       holds_array(parts[PART_ARGUMENTS], index->arguments.count, sizeof(uint32_t)) &&
	       holds_array(parts[PART_LANDMARKS], index->landmarks.count,
			   sizeof(struct landmark)) &&
	       holds_array(parts[PART_FUNCTIONS], index->functions.count,
			   sizeof(struct index_function));
}

struct index *unspool_open_index(struct bytes bytes, struct error *err)
{
	const struct index_header *header = (const void *)bytes.data;
	struct index opened = { .header = header };
	if (bytes.size < sizeof *header || (uintptr_t)bytes.data % 8 != 0 ||
	    !bytes_start_with(bytes, INDEX_MAGIC)) {
		error_set(err, ERR_MALFORMED, "this is not an index");
		return NULL;
	}
	if (header->version != UNSPOOL_INDEX_VERSION) {
		error_set(err, ERR_UNSUPPORTED,
			  "the index was built by another version; rebuild it");
		return NULL;
	}
	if (header->size != bytes.size || !open_parts(&opened, bytes)) {
		error_set(err, ERR_MALFORMED, "the index is damaged; rebuild it");
		return NULL;
	}
	opened.arch = arch_by_elf(header->machine, header->word_size, header->elf_flags);
	opened.identity.code_id = (const char *)index_string(&opened, header->code_id).data;
	opened.identity.debug_id = (const char *)index_string(&opened, header->debug_id).data;
	opened.segments = (const void *)opened.parts[PART_SEGMENTS].data;
	opened.segment_count = opened.parts[PART_SEGMENTS].size / sizeof *opened.segments;

	struct index *index = malloc(sizeof *index);
	if (index)
		*index = opened;
	else
		error_no_memory(err);
	return index;
}

void unspool_close_index(struct index *index)
{
	free(index);
}

const char *unspool_index_warning(const struct index *index, size_t number)
{
	if (number >= index->header->warning_count)
		return NULL;
	return (const char *)index_string(index, index->header->first_warning + number).data;
}

// Item `number` of a part whose items' starts are listed in the part before it.
static inline struct bytes listed_item(const struct index *index, enum index_part part,
				       uint64_t number)
{
	struct bytes list = index->parts[part - 1], items = index->parts[part];
	const uint32_t *starts = (const void *)list.data;
	if (number >= UINT32_MAX || number + 1 >= list.size / sizeof *starts)
		return (struct bytes){ 0 };
	uint32_t start = starts[number], end = starts[number + 1];
	if (start >= end || end > items.size)
		return (struct bytes){ 0 };
	return (struct bytes){ items.data + start, end - start };
}

static inline struct bytes plain_string(struct bytes stored)
{
	if (stored.size < 2 || stored.size > UNSPOOL_MAX_NAME_SIZE + 1 ||
	    stored.data[stored.size - 1] != 0)
		return (struct bytes){ 0 };
	return (struct bytes){ stored.data, stored.size - 1 };
}

struct bytes index_string(const struct index *index, uint64_t number)
{
	return plain_string(listed_item(index, PART_STRINGS, number - 1));
}

struct bytes index_name(const struct index *index, uint64_t number, struct arena *arena)
{
	struct bytes strings = index->parts[PART_STRINGS];
	struct bytes stored = listed_item(index, PART_STRINGS, number - 1);
	if (stored.size == 0 || stored.data[stored.size - 1] == 0)
		return plain_string(stored);
	return name_spell(strings, (size_t)(stored.data - strings.data) + stored.size, arena);
}

const struct rule *index_row_rule(const struct index *index, uint32_t row)
{
	if (row >= index->rows.count)
		return NULL;
	const void *rows = index->parts[PART_RULE_ROWS].data;
	uint64_t value = index->header->rule_row_size == 2 ? ((const uint16_t *)rows)[row]
							   : ((const uint32_t *)rows)[row];
	struct bytes rest = bytes_from(index->parts[PART_RULES], (value - 1) * 4);
	const struct rule *rule = (const void *)rest.data;
	bool sound = rest.size >= sizeof *rule && rule->size <= rest.size &&
		     rule->size >= sizeof *rule + rule->count * sizeof(struct recipe) &&
		     rule->source < SOURCE_END;
	return sound ? rule : NULL;
}

bool index_return(const struct index *index, uint64_t offset, unsigned *callee)
{
	uint32_t entry = address_map_find(&index->returns, (uint32_t)offset);
	if (entry == NOT_IN_MAP || offset > UINT32_MAX ||
	    entry == address_map_find(&index->returns, (uint32_t)offset - 1))
		return false;
	*callee = index->parts[PART_RETURNS].data[entry];
	return true;
}

const struct index_function *index_function(const struct index *index, uint64_t offset)
{
	uint32_t entry = address_map_find(&index->functions, (uint32_t)offset);
	if (entry == NOT_IN_MAP)
		return NULL;
	const struct index_function *functions = (const void *)index->parts[PART_FUNCTIONS].data;
	return offset < functions[entry].end ? &functions[entry] : NULL;
}

// Nearly all of these take one byte or two.
static inline uint64_t read_difference(struct cursor *c)
{
	if (cursor_left(c) < 2 || (c->data[c->pos] & c->data[c->pos + 1] & 0x80))
		return cursor_leb(c, true);
	int first = c->data[c->pos], second = c->data[c->pos + 1], is_long = first >> 7;
	c->pos += 1 + (size_t)is_long;
	int sign = is_long ? 0x2000 : 0x40;
	return (uint64_t)((((first & 0x7f) | (second << 7 & -is_long)) ^ sign) - sign);
}

static struct position position_at(const struct index *index, uint64_t offset)
{
	struct position found = { 0 };
	uint32_t block = address_map_find(&index->blocks, (uint32_t)min_u64(offset, UINT32_MAX));
	struct cursor c = cursor_over(listed_item(index, PART_LOCATIONS, block), false);
	uint64_t at = 0;
	for (unsigned i = 0; i < LOCATIONS_PER_BLOCK && cursor_more(&c); i++) {
		uint64_t step = cursor_uleb(&c);
		at += step >> LOCATION_FLAG_BITS;
		if (at > offset) {
			found.end = at;
			break;
		}
		found.site.line += read_difference(&c);
		if (step & LOCATION_NEW_FILE)
			found.site.file += read_difference(&c);
		if (step & LOCATION_NEW_CALL)
			found.site.call += read_difference(&c);
	}
	return found;
}

uint64_t index_location_end(const struct index *index, uint32_t offset)
{
	return position_at(index, offset).end ?: address_map_next(&index->blocks, offset);
}

struct site index_site(const struct index *index, uint64_t offset)
{
	return position_at(index, offset).site;
}

uint64_t index_leave_call(const struct index *index, struct site *site)
{
	struct cursor call = cursor_at(index->parts[PART_CALLS], site->call - 1, false);
	uint64_t callee = cursor_uleb(&call);
	site->file = cursor_uleb(&call);
	site->line = cursor_uleb(&call);
	uint64_t parent = cursor_uleb(&call);
	site->call = parent < site->call ? parent : 0;
	return callee;
}

// An index has more bytes than names, so an address within it will do for a key.
static struct place place_of(const struct index *index, uint64_t name, struct site site,
			     struct arena *arena)
{
	struct bytes function = index_name(index, name, arena);
	return (struct place){ function, index_string(index, site.file), (uint32_t)site.line,
			       function.data ? (uintptr_t)index->header + name : 0 };
}

void index_symbol(const struct index *index, uint64_t offset, struct arena *arena,
		  struct symbol *symbol)
{
	// Each call hands its own place to the function around it, and so on out to the physical
	// one.
	struct site at = index_site(index, offset);
	symbol->inline_count = 0;
	while (at.call != 0) {
		struct site inside = at;
		uint64_t callee = index_leave_call(index, &at);
		if (symbol->inline_count < MAX_INLINES)
			symbol->inlines[symbol->inline_count++] =
				place_of(index, callee, inside, arena);
	}
	const struct index_function *function = index_function(index, offset);
	symbol->function_start = function ? function->start : 0;
	symbol->place = place_of(index, function ? function->name : 0, at, arena);
}
