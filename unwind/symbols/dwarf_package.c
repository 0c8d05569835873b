#include "unwind/symbols/dwarf_package.h"

#include "base/cursor.h"

#define MAX_COLUMNS 16

enum {
	DW_SECT_INFO = 1,
	DW_SECT_ABBREV = 3,
	DW_SECT_STR_OFFSETS = 6,
	DW_SECT_RNGLISTS = 8, // in GNU's version 2, this number is for macros
};

struct package {
	unsigned version;
	uint32_t column_count, row_count;
	struct cursor columns, offsets, sizes;
};

static struct package_entry read_row(const struct package *package, uint64_t id, uint32_t row)
{
	struct cursor columns = package->columns, offsets = package->offsets,
		      sizes = package->sizes;
	cursor_skip(&offsets, (uint64_t)row * package->column_count * 4);
	cursor_skip(&sizes, (uint64_t)row * package->column_count * 4);
	struct package_entry entry = { .id = id };
	while (cursor_more(&columns)) {
		uint32_t section = cursor_u32(&columns), offset = cursor_u32(&offsets),
			 size = cursor_u32(&sizes);
		if (section == DW_SECT_INFO) {
			entry.info = offset;
			entry.info_size = size;
		} else if (section == DW_SECT_ABBREV) {
			entry.abbrevs = offset;
		} else if (section == DW_SECT_STR_OFFSETS) {
			entry.string_offsets = offset;
		} else if (section == DW_SECT_RNGLISTS && package->version == 5) {
			entry.range_lists = offset;
		}
	}
	return entry;
}

static int by_place(const void *left, const void *right)
{
	const struct package_entry *a = left, *b = right;
	return COMPARE(a->info, b->info) ?: COMPARE(a->id, b->id);
}

bool package_read(struct bytes index, bool big_endian, package_entry_list *entries)
{
	// Version 5 takes two bytes and is padded; version 2 takes four.
	struct cursor c = cursor_over(index, big_endian), start = c;
	struct package package = { .version = cursor_u32(&c) == 2 ? 2 : cursor_u16(&start) };
	package.column_count = cursor_u32(&c);
	package.row_count = cursor_u32(&c);
	uint64_t slot_count = cursor_u32(&c);
	if ((package.version != 2 && package.version != 5) || package.column_count > MAX_COLUMNS)
		return false;

	uint64_t row_size = (uint64_t)package.column_count * 4;
	struct cursor ids = cursor_part(&c, slot_count * 8), rows = cursor_part(&c, slot_count * 4);
	package.columns = cursor_part(&c, row_size);
	package.offsets = cursor_part(&c, package.row_count * row_size);
	package.sizes = cursor_part(&c, package.row_count * row_size);
	if (c.failed)
		return false;

	bool sound = true;
	while (cursor_more(&ids)) {
		uint64_t id = cursor_u64(&ids);
		uint32_t row = cursor_u32(&rows); // from 1; an empty slot has 0
		if (row > package.row_count)
			sound = false;
		else if (row > 0)
			vector_push(entries, read_row(&package, id, row - 1));
	}
	vector_sort(entries, by_place);
	return sound;
}
