#include "unwind/symbols/dwarf_ranges.h"

enum {
	DW_RLE_end_of_list,
	DW_RLE_base_addressx,
	DW_RLE_startx_endx,
	DW_RLE_startx_length,
	DW_RLE_offset_pair,
	DW_RLE_base_address,
	DW_RLE_start_end,
	DW_RLE_start_length,
};

struct collector {
	const struct dwarf_unit *unit;
	span_list *spans;
	uint32_t value;
	uint64_t base;
	bool base_is_discarded;
};

static void add(struct collector *to, uint64_t start, uint64_t end)
{
	struct span span = { .value = to->value, .rank = to->value };
	if (dwarf_span(to->unit->dwarf, start, end, &span))
		vector_push(to->spans, span);
}

// Offsets from a discarded function's base could otherwise land in live code.
static void set_base(struct collector *to, uint64_t base)
{
	to->base = base;
	to->base_is_discarded = base >= to->unit->dwarf->code.end;
}

static void add_relative(struct collector *to, uint64_t start, uint64_t end)
{
	if (!to->base_is_discarded)
		add(to, to->base + start, to->base + end);
}

static void read_pairs(struct collector *to, struct cursor *c)
{
	unsigned width = to->unit->format.address_size;
	uint64_t base_marker = UINT64_MAX >> (64 - 8 * width);
	for (;;) {
		uint64_t start = cursor_uint(c, width), end = cursor_uint(c, width);
		if (c->failed || (start == 0 && end == 0))
			return;
		if (start == base_marker)
			set_base(to, end);
		else
			add_relative(to, start, end);
	}
}

static uint64_t read_address(const struct collector *to, struct cursor *c, bool indexed)
{
	const struct dwarf_unit *unit = to->unit;
	return attribute_address(
		unit, form_read(c, indexed ? DW_FORM_addrx : DW_FORM_addr, unit->format));
}

static void read_entries(struct collector *to, struct cursor *c)
{
	for (unsigned kind; (kind = cursor_u8(c)) != DW_RLE_end_of_list;) {
		bool indexed = kind < DW_RLE_offset_pair;
		uint64_t start =
			kind == DW_RLE_offset_pair ? cursor_uleb(c) : read_address(to, c, indexed);
		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			set_base(to, start);
			break;
		case DW_RLE_startx_endx:
		case DW_RLE_start_end:
			add(to, start, read_address(to, c, indexed));
			break;
		case DW_RLE_startx_length:
		case DW_RLE_start_length:
			add(to, start, start + cursor_uleb(c));
			break;
		case DW_RLE_offset_pair:
			add_relative(to, start, cursor_uleb(c));
			break;
		default:
			cursor_fail(c);
		}
	}
}

bool die_append_ranges(const struct dwarf_unit *unit, const struct die *die, uint32_t value,
		       span_list *spans)
{
	struct collector to = { .unit = unit, .spans = spans, .value = value };
	if (!die_has(die, AT_RANGES)) {
		struct attribute high = die->attributes[AT_HIGH_PC];
		uint64_t low = attribute_address(unit, die->attributes[AT_LOW_PC]);
		add(&to, low,
		    form_is_address(high.form) ? attribute_address(unit, high) : low + high.value);
		return true;
	}

	struct attribute ranges = die->attributes[AT_RANGES];
	uint64_t offset = ranges.value;
	if (ranges.form == DW_FORM_rnglistx)
		offset = add_saturating(
			unit->ranges_base,
			unit_table_entry(unit, bytes_from(unit->range_lists, unit->ranges_base),
					 ranges.value, unit->format.offset_size));
	struct cursor c = cursor_at(unit->range_lists, offset, unit->dwarf->big_endian);
	size_t start = c.pos, before = spans->count;
	set_base(&to, unit->base_address);
	if (unit->format.version >= 5)
		read_entries(&to, &c);
	else
		read_pairs(&to, &c);
	size_t kept = (spans->count - before) * sizeof *spans->items;
	return dwarf_spend(unit->dwarf, c.pos - start + kept) && !c.failed;
}
