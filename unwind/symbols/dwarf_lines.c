#include "unwind/symbols/dwarf_lines.h"

#include "unwind/symbols/dwarf_ranges.h"

enum {
	DW_LNS_extended,
	DW_LNS_copy,
	DW_LNS_advance_pc,
	DW_LNS_advance_line,
	DW_LNS_set_file,
	DW_LNS_const_add_pc = 8,
	DW_LNS_fixed_advance_pc,
};
enum {
	DW_LNE_end_sequence = 1,
	DW_LNE_set_address,
	DW_LNE_last_known = 0x20, // HP's come before the range that is for vendors
	DW_LNE_lo_user = 0x80,
};
enum {
	DW_LNCT_path = 1,
	DW_LNCT_directory_index
};

struct program {
	struct line_table *table;
	struct dwarf_format format;
	unsigned instruction_size, line_range, first_special;
	int line_base;
	struct bytes operand_counts; // of the standard opcodes, from 1
	struct span unit_code;
	bool is_garbled;

	uint64_t address, file, line;
	uint32_t file_number; // in the source map, once a row has needed it
	// The sequence under way.
	bool begun, live;
	uint64_t start, first_line;
	size_t first_row;
};

static void read_old_lists(struct line_table *table, struct cursor *c)
{
	vector_push(&table->directories, table->unit->directory);
	for (const char *name; *(name = cursor_string(c));)
		vector_push(&table->directories, name);
	vector_push(&table->files, (struct line_file){ 0 }); // these count from 1
	for (const char *name; *(name = cursor_string(c));) {
		vector_push(&table->files,
			    (struct line_file){ .name = name, .directory = cursor_uleb(c) });
		cursor_uleb(c); // its time
		cursor_uleb(c); // its size
	}
}

// From version 5, a list starts by saying what its entries hold.
static void read_described_list(struct program *p, struct cursor *c, bool of_files)
{
	unsigned field_count = cursor_u8(c);
	struct cursor fields = *c;
	for (unsigned i = 0; i < 2 * field_count; i++)
		cursor_uleb(c);
	uint64_t count = cursor_uleb(c);
	if (count > cursor_left(c) || !dwarf_spend(p->table->unit->dwarf, count * field_count))
		cursor_fail(c);
	for (; count > 0 && !c->failed; count--) {
		struct line_file entry = { 0 };
		struct cursor field = fields;
		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb(&field);
			struct attribute value = form_read(c, cursor_uleb(&field), p->format);
			if (content == DW_LNCT_path)
				entry.name = attribute_string_in(p->table->unit, DEBUG_LINE, value);
			else if (content == DW_LNCT_directory_index)
				entry.directory = value.value;
		}
		if (of_files)
			vector_push(&p->table->files, entry);
		else
			vector_push(&p->table->directories, entry.name ?: "");
	}
}

static bool read_header(struct program *p, struct cursor *c)
{
	unsigned version = cursor_u16(c);
	p->format.version = (uint8_t)version;
	if (version >= 5)
		cursor_skip(c, 2); // the sizes of addresses and segments
	struct cursor header = cursor_part(c, cursor_uint(c, p->format.offset_size));
	p->instruction_size = cursor_u8(&header);
	cursor_skip(&header, version >= 4 ? 2 : 1); // operations an instruction; is_stmt
	p->line_base = (int)cursor_int(&header, 1);
	p->line_range = cursor_u8(&header);
	p->first_special = cursor_u8(&header);
	if (version < 2 || version > 5 || p->line_range == 0 || p->first_special == 0)
		return false;
	p->operand_counts = cursor_bytes(&header, p->first_special - 1);
	if (version >= 5) {
		read_described_list(p, &header, false);
		read_described_list(p, &header, true);
	} else {
		read_old_lists(p->table, &header);
	}
	return !header.failed;
}

uint32_t line_table_file(struct line_table *table, uint64_t index)
{
	if (index >= table->files.count || !table->files.items[index].name)
		return 0;
	// A unit lists every header that it saw, so a path is put together only when code needs it.
	struct line_file *file = &table->files.items[index];
	if (file->number)
		return file->number;
	// Directory 0 is the compiler's own, and the others may be relative to it.
	const char *parts[] = { "", "", file->name };
	if (table->directories.count > 0)
		parts[0] = table->directories.items[0];
	if (file->directory > 0 && file->directory < table->directories.count)
		parts[1] = table->directories.items[file->directory];
	const char *path =
		dwarf_path(table->unit->dwarf, &table->map->arena, parts, COUNT_OF(parts));
	if (path && vector_push(&table->map->files, path))
		file->number = (uint32_t)table->map->files.count;
	else
		file->name = NULL;
	return file->number;
}

static void begin_sequence(struct program *p)
{
	p->address = 0;
	p->file = p->line = 1;
	p->file_number = 0;
	p->begun = p->live = false;
	p->first_row = p->table->rows.count;
}

static inline void add_row(struct program *p)
{
	struct line_table *table = p->table;
	struct span at = { 0 };
	bool in_code = dwarf_span(table->unit->dwarf, p->address, UINT64_MAX, &at);
	if (!p->begun) {
		p->begun = true;
		p->live = in_code;
		p->start = p->address;
		p->first_line = p->line;
	}
	if (!p->live || !in_code)
		return;
	p->file_number = p->file_number ?: line_table_file(table, p->file);
	location_list *rows = &table->rows;
	if (rows->count > p->first_row) {
		uint32_t last = vector_last(rows)->offset;
		if (last > at.start)
			return;
		rows->count -= last == at.start; // that one covered no instruction
	}
	vector_push(rows, (struct location){ at.start, p->file_number, (uint32_t)p->line, 0 });
}

static void end_sequence(struct program *p)
{
	struct line_table *table = p->table;
	size_t row_count = table->rows.count - p->first_row;
	struct span span = { .value = (uint32_t)table->sequences.count };
	bool has_code =
		row_count > 0 && dwarf_span(table->unit->dwarf, p->start, p->address, &span);
	// Damage that makes it run on must not give lines to code that has none.
	if (span.start >= p->unit_code.start && span.start < p->unit_code.end)
		span.end = (uint32_t)min_u64(span.end, p->unit_code.end);
	if (has_code &&
	    vector_push(&table->sequences,
			(struct line_sequence){ p->first_row, row_count, span.start, span.end,
						.first_line = (uint32_t)p->first_line }))
		vector_push(&table->spans, span);
	begin_sequence(p);
}

// Rows are told by their differences, so after damage the rest of a sequence is wrong.
static void abandon_sequence(struct program *p)
{
	end_sequence(p);
	p->begun = p->is_garbled = true;
}

static void execute_extended(struct program *p, struct cursor *c)
{
	struct cursor operands = cursor_part(c, cursor_uleb(c));
	unsigned op = cursor_u8(&operands);
	if (op == DW_LNE_end_sequence)
		end_sequence(p);
	else if (op == DW_LNE_set_address)
		p->address = cursor_uint(&operands, cursor_left(&operands));
	else if (p->begun && (op == 0 || (op > DW_LNE_last_known && op < DW_LNE_lo_user)))
		abandon_sequence(p);
}

static void execute_standard(struct program *p, struct cursor *c, unsigned op)
{
	switch (op) {
	case DW_LNS_extended:
		execute_extended(p, c);
		break;
	case DW_LNS_advance_pc:
		p->address += cursor_uleb(c) * p->instruction_size;
		break;
	case DW_LNS_advance_line:
		p->line += cursor_leb(c, true);
		break;
	case DW_LNS_set_file:
		p->file = cursor_uleb(c);
		p->file_number = 0;
		break;
	case DW_LNS_const_add_pc:
		p->address +=
			(uint64_t)((255 - p->first_special) / p->line_range) * p->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		p->address += cursor_u16(c);
		break;
	default:
		for (unsigned left = p->operand_counts.data[op - 1]; left > 0; left--)
			cursor_uleb(c);
	}
}

static void run(struct program *p, struct cursor *c)
{
	begin_sequence(p);
	while (cursor_more(c)) {
		unsigned op = cursor_u8(c);
		if (op >= p->first_special) {
			unsigned step = op - p->first_special;
			p->address += (uint64_t)(step / p->line_range) * p->instruction_size;
			p->line += (uint64_t)(p->line_base + (int)(step % p->line_range));
		} else if (op != DW_LNS_copy) {
			execute_standard(p, c, op);
			continue;
		}
		add_row(p);
	}
	if (p->begun)
		abandon_sequence(p);
}

static void chain_rivals(struct line_table *table)
{
	for (uint32_t i = (uint32_t)table->sequences.count; i-- > 0;) {
		struct line_sequence *sequence = &table->sequences.items[i];
		const struct span *span = span_at(&table->spans, sequence->start);
		struct line_sequence *first =
			span ? &table->sequences.items[span->value] : sequence;
		if (first != sequence && first->start == sequence->start &&
		    first->end == sequence->end) {
			sequence->rival = first->rival;
			first->rival = i + 1;
		}
	}
}

bool line_table_claim(struct line_table *table, struct span *span, uint32_t line)
{
	struct line_sequence *sequences = table->sequences.items, *best = &sequences[span->value];
	if (best->is_claimed)
		return false;
	// A function's first row is at its declaration or just below. Those above it wrap around.
	for (uint32_t next = best->rival; next != 0; next = sequences[next - 1].rival)
		if (sequences[next - 1].first_line - line < best->first_line - line)
			best = &sequences[next - 1];
	best->is_claimed = true;
	span->value = (uint32_t)(best - sequences);
	return true;
}

// From the first of the unit's code to the last. It is empty if the unit does not say.
static struct span extent_of(const struct dwarf_unit *unit, struct source_map *map)
{
	struct die root;
	span_list spans = { 0 };
	struct span extent = { .start = UINT32_MAX };
	if (!dwarf_is_spent(unit->dwarf) && die_read_at(unit, unit->first_die, &root) &&
	    die_append_ranges(unit, &root, 0, &spans)) {
		vector_each(span, &spans) {
			extent.start = (uint32_t)min_u64(extent.start, span->start);
			extent.end = (uint32_t)max_u64(extent.end, span->end);
		}
	}
	map->locations.failed |= spans.failed;
	vector_deinit(&spans);
	return extent;
}

void line_table_read(struct line_table *table, const struct dwarf_unit *unit,
		     struct source_map *map)
{
	*table = (struct line_table){ .unit = unit, .map = map };
	if (!unit->has_lines)
		return;
	struct program p = { .table = table,
			     .format = unit->format,
			     .unit_code = extent_of(unit, map) };
	struct cursor section = dwarf_cursor(unit->dwarf, DEBUG_LINE, unit->lines_offset);
	uint64_t length = dwarf_read_length(&section, &p.format);
	struct cursor c = cursor_part(&section, min_u64(length, cursor_left(&section)));
	bool whole = length == cursor_left(&c);
	bool readable = dwarf_spend(unit->dwarf, cursor_left(&c)) && read_header(&p, &c);
	if (readable)
		run(&p, &c);
	dwarf_spend(unit->dwarf, table->rows.count * sizeof *table->rows.items);
	table->is_whole = whole && readable && !c.failed && !p.is_garbled;
	map->damaged |= !table->is_whole;
	spans_flatten(&table->spans);
	if (!table->spans.failed)
		chain_rivals(table);
}

void line_table_deinit(struct line_table *table)
{
	table->map->locations.failed |= table->directories.failed || table->files.failed ||
					table->rows.failed || table->sequences.failed ||
					table->spans.failed;
	vector_deinit(&table->directories);
	vector_deinit(&table->files);
	vector_deinit(&table->rows);
	vector_deinit(&table->sequences);
	vector_deinit(&table->spans);
}
