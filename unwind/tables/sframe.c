#include "unwind/tables/sframe.h"

#include "unwind/tables/expression.h"
#include "unwind/tables/sframe_format.h"

#define ABI_S390X 4
#define S390X_CFA_FACTOR 8

struct reader {
	struct rule_table *table;
	uint64_t address;
	unsigned version, flags, abi;
	int64_t fixed_fp, fixed_ra; // offsets from the CFA that every row shares, or 0
	struct cursor functions;
	struct bytes rows;
	struct buffer expressions; // made up for the current row
};

struct function {
	uint64_t start, size;
	uint32_t row_count, repeat_size;
	unsigned info, type;
	struct cursor rows;
};

// The words that follow a row's address.
struct row {
	uint64_t offset;
	unsigned info, width;
	struct cursor words;
};

static bool read_header(struct reader *r, const struct table_bytes *section)
{
	static const uint8_t function_size[] = { [1] = 17, [2] = 20, [3] = 16 };
	struct cursor c =
		cursor_over(section->contents, bytes_start_with(section->contents, "\xde"));
	unsigned magic = cursor_u16(&c);
	r->version = cursor_u8(&c);
	r->flags = cursor_u8(&c);
	r->abi = cursor_u8(&c);
	r->fixed_fp = cursor_int(&c, 1);
	r->fixed_ra = cursor_int(&c, 1);
	unsigned auxiliary_size = cursor_u8(&c);
	uint64_t function_count = cursor_u32(&c);
	cursor_skip(&c, 4); // the count of all rows
	uint32_t rows_size = cursor_u32(&c), functions_at = cursor_u32(&c),
		 rows_at = cursor_u32(&c);
	cursor_skip(&c, auxiliary_size);

	struct warnings *warnings = r->table->warnings;
	if (c.failed || magic != SFRAME_MAGIC) {
		warn(warnings, ".sframe has a damaged header");
	} else if (r->version < 1 || r->version >= COUNT_OF(function_size)) {
		warn(warnings, ".sframe has version %u; versions 1 to 3 are read", r->version);
	} else if (r->abi == 0 || r->abi != r->table->arch->sframe_abi[c.big_endian]) {
		warn(warnings, ".sframe is for another CPU than its file (ABI %u)", r->abi);
	} else {
		r->rows = bytes_clip(section->contents, c.pos + rows_at, rows_size);
		cursor_skip(&c, functions_at);
		uint64_t size = function_count * function_size[r->version];
		if (c.failed || size > cursor_left(&c))
			warn(warnings, ".sframe is cut short");
		r->functions = cursor_part(&c, min_u64(size, cursor_left(&c)));
		return true;
	}
	return false;
}

static struct function read_function(struct reader *r)
{
	struct cursor *c = &r->functions;
	struct function f = { .repeat_size = SFRAME_V1_REPEAT_SIZE };
	f.start = r->address + (r->flags & SFRAME_PC_RELATIVE ? c->pos : 0);
	f.start += (uint64_t)cursor_int(c, r->version < 3 ? 4 : 8);
	f.size = cursor_u32(c);
	f.rows = cursor_at(r->rows, cursor_u32(c), c->big_endian);
	if (r->version >= 3) {
		f.row_count = cursor_u16(&f.rows);
		f.info = cursor_u8(&f.rows);
		f.type = cursor_u8(&f.rows) & 0x1f;
		f.repeat_size = cursor_u8(&f.rows);
		return f;
	}
	f.row_count = cursor_u32(c);
	f.info = cursor_u8(c) & ~INFO_SIGNAL_FRAME;
	if (r->version == 2) {
		f.repeat_size = cursor_u8(c);
		cursor_skip(c, 2);
	}
	return f;
}

static struct row read_row(struct cursor *rows, unsigned function_info)
{
	struct row row = { .offset =
				   cursor_uint(rows, 1u << (function_info & INFO_ADDRESS_WIDTH)) };
	row.info = cursor_u8(rows);
	row.width = 1u << (row.info >> ROW_WIDTH_SHIFT & 3);
	row.words = cursor_part(rows, (uint64_t)(row.info >> ROW_COUNT_SHIFT & 15) * row.width);
	return row;
}

// A word that is left off the end counts as zero, which means "as usual".
static int64_t next_word(struct row *row)
{
	return cursor_more(&row->words) ? cursor_int(&row->words, row->width) : 0;
}

static void saved_at(struct draft_rule *rule, unsigned slot, int64_t offset)
{
	if (offset != 0)
		draft_describe(rule, slot,
			       (struct draft_recipe){ .kind = RECIPE_AT_CFA, .offset = offset });
}

// s390x stores it shifted and scaled, so that more frames fit in a byte.
static int64_t cfa_offset(const struct reader *r, int64_t word)
{
	if (r->abi != ABI_S390X)
		return word;
	return (int64_t)((uint64_t)word * S390X_CFA_FACTOR + r->table->arch->cfa_above_sp);
}

// Until flexible rows came, an odd word was how s390x named a register that holds another.
static void decode_saved(const struct reader *r, struct draft_rule *rule, unsigned slot,
			 int64_t word)
{
	if (r->abi == ABI_S390X && r->version == 2 && (word & 1)) {
		unsigned holder = arch_slot_by_dwarf(r->table->arch, (uint64_t)word >> 1);
		draft_describe(rule, slot,
			       (struct draft_recipe){ .kind = RECIPE_REGISTER, .base = holder });
	} else {
		saved_at(rule, slot, word);
	}
}

static void decode_plain(const struct reader *r, struct row *row, struct draft_rule *rule)
{
	const struct arch *arch = r->table->arch;
	rule->cfa = (struct draft_recipe){
		.kind = RECIPE_REGISTER,
		.base = row->info & ROW_CFA_FROM_SP ? arch->sp : arch->fp,
		.offset = cfa_offset(r, next_word(row)),
	};
	if (!r->fixed_ra)
		decode_saved(r, rule, rule->return_register, next_word(row));
	if (!r->fixed_fp)
		decode_saved(r, rule, arch->fp, next_word(row));
}

// Returns false for a control word of zero, which leaves the usual rule in place.
static bool read_flexible(struct reader *r, struct row *row, bool for_cfa, struct draft_recipe *out)
{
	uint64_t control = cursor_more(&row->words) ? cursor_uint(&row->words, row->width) : 0;
	if (control == 0)
		return false;
	uint64_t base = control >> CONTROL_REGISTER_SHIFT;
	int64_t word = cursor_int(&row->words, row->width);
	*out = (struct draft_recipe){ .offset = for_cfa ? cfa_offset(r, word) : word };
	if (!(control & CONTROL_FROM_REGISTER)) {
		out->kind = for_cfa		     ? RECIPE_UNKNOWN
			    : control & CONTROL_LOAD ? RECIPE_AT_CFA
						     : RECIPE_CFA;
	} else if (!(control & CONTROL_LOAD)) {
		out->kind = RECIPE_REGISTER;
		out->base = arch_slot_by_dwarf(r->table->arch, base);
	} else {
		size_t start = r->expressions.size;
		expression_append_register(&r->expressions, base, out->offset, for_cfa);
		out->kind = for_cfa ? RECIPE_EXPRESSION : RECIPE_AT_EXPRESSION;
		out->expression = bytes_from(buffer_bytes(&r->expressions), start);
	}
	return true;
}

static void decode_flexible(struct reader *r, struct row *row, struct draft_rule *rule)
{
	// With room for all three, no expression moves when the next is added.
	r->expressions.size = 0;
	if (!buffer_reserve(&r->expressions, 128))
		cursor_fail(&row->words);
	struct draft_recipe recipe;
	read_flexible(r, row, true, &rule->cfa);
	if (read_flexible(r, row, false, &recipe))
		draft_describe(rule, rule->return_register, recipe);
	if (read_flexible(r, row, false, &recipe))
		draft_describe(rule, r->table->arch->fp, recipe);
}

static void begin_rule(const struct reader *r, const struct function *f, struct draft_rule *rule)
{
	const struct arch *arch = r->table->arch;
	rule->source = SOURCE_SFRAME;
	rule->flags = RULE_PARTIAL | (f->info & INFO_SIGNAL_FRAME ? RULE_SIGNAL_FRAME : 0);
	rule->return_register = arch->link != NO_REGISTER ? arch->link : arch->pc;
	rule->cfa = (struct draft_recipe){ .kind = RECIPE_UNKNOWN };
	rule->described = 0;
}

static bool add_row(struct reader *r, const struct function *f, struct row *row, uint64_t start,
		    uint64_t end)
{
	struct draft_rule rule;
	begin_rule(r, f, &rule);
	saved_at(&rule, rule.return_register, r->fixed_ra);
	saved_at(&rule, r->table->arch->fp, r->fixed_fp);
	if (row->info & ROW_SIGNED_RETURN)
		rule.flags |= RULE_SIGNED_RETURN;
	if (!cursor_more(&row->words))
		rule.flags |= RULE_OUTERMOST;
	else if (f->type == SFRAME_TYPE_FLEXIBLE)
		decode_flexible(r, row, &rule);
	else
		decode_plain(r, row, &rule);
	return !row->words.failed && rule_table_add(r->table, start, end, &rule);
}

// Lays the function's rows over `size` bytes from `start`.
static bool add_rows(struct reader *r, const struct function *f, uint64_t start, uint64_t size)
{
	struct cursor rows = f->rows;
	struct row row = read_row(&rows, f->info);
	for (uint32_t left = f->row_count; left > 0; left--) {
		struct row next =
			left > 1 ? read_row(&rows, f->info) : (struct row){ .offset = size };
		if (rows.failed ||
		    !add_row(r, f, &row, start + row.offset, start + min_u64(next.offset, size)))
			return false;
		row = next;
	}
	return true;
}

static bool compile_function(struct reader *r, const struct function *f)
{
	struct span span;
	if (f->rows.failed || f->type > SFRAME_TYPE_FLEXIBLE)
		return false;
	if (!code_span(&r->table->code, f->start, add_saturating(f->start, f->size), &span))
		return true; // a function that the linker dropped
	uint64_t size = span.end - span.start;
	rule_table_begin_function(r->table, size, false);

	if (f->row_count == 0) {
		// From version 3 this marks a signal trampoline, or else the outermost frame.
		struct draft_rule rule;
		begin_rule(r, f, &rule);
		if (!(f->info & INFO_SIGNAL_FRAME))
			rule.flags |= RULE_OUTERMOST;
		return r->version < 3 || f->type == SFRAME_TYPE_FLEXIBLE ||
		       rule_table_add(r->table, f->start, f->start + size, &rule);
	}
	// A PLT's rows describe one stub. They are repeated here, so that a lookup need not know.
	uint64_t period = f->info & INFO_REPEATS ? f->repeat_size : size;
	for (uint64_t done = 0; period > 0 && done < size; done += period)
		if (!add_rows(r, f, f->start + done, min_u64(period, size - done)))
			return false;
	return period > 0;
}

void sframe_compile(struct rule_table *table, const struct table_bytes *section)
{
	struct reader r = { .table = table, .address = section->address };
	if (!read_header(&r, section))
		return;
	size_t damaged = 0;
	while (cursor_more(&r.functions) && table->budget > 0) {
		struct function f = read_function(&r);
		if (r.functions.failed || !compile_function(&r, &f))
			damaged++;
	}
	if (damaged)
		warn(table->warnings, ".sframe has damaged functions (%zu), which were passed over",
		     damaged);
	table->rows.failed |= r.expressions.failed;
	buffer_deinit(&r.expressions);
}
