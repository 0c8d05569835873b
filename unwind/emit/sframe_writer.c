// Rows gathered into SFrame's function entries. An entry has no holes, so a function with a gap
// becomes several.
#include "unwind/emit/emit.h"

#include "unwind/emit/sframe_row.h"
#include "unwind/emit/table_file.h"
#include "unwind/tables/sframe_format.h"

#define SECTION_GNU_SFRAME 0x6ffffff4
#define MAX_ROWS UINT16_MAX // in an entry of version 3

struct writer {
	struct emission *emission;
	struct sframe_dialect dialect;
	uint64_t address; // of the section
	struct buffer entries, rows;
	size_t entry_count;

	struct piece extent; // of the entry being gathered
	VECTOR(struct sframe_row) pending;
};

static void put(const struct writer *w, struct buffer *out, uint64_t value, size_t width)
{
	buffer_uint(out, value, width, w->dialect.big_endian);
}

static void put_entry(struct writer *w, unsigned info, bool flexible, unsigned repeat_size)
{
	unsigned version = w->dialect.version;
	struct buffer *out = &w->entries;
	uint64_t origin = w->address + (version >= 3 ? SFRAME_HEADER_SIZE + out->size : 0);
	put(w, out, w->emission->index->header->base + w->extent.start - origin,
	    version >= 3 ? 8 : 4);
	put(w, out, w->extent.end - w->extent.start, 4);
	put(w, out, w->rows.size, 4);
	if (version >= 3) {
		put(w, &w->rows, w->pending.count, 2);
		put(w, &w->rows, info, 1);
		put(w, &w->rows, flexible ? SFRAME_TYPE_FLEXIBLE : 0, 1);
		put(w, &w->rows, repeat_size, 1);
	} else {
		put(w, out, w->pending.count, 4);
		put(w, out, info, 1);
	}
	if (version == 2) {
		put(w, out, repeat_size, 1);
		put(w, out, 0, 2);
	}
	w->entry_count++;
}

// The rows apply again every `repeat_size` bytes, unless that is 0.
static void finish_entry(struct writer *w, unsigned repeat_size)
{
	if (w->pending.count == 0)
		return;
	bool flexible = false;
	vector_each(row, &w->pending)
		flexible |= row->needs_flexible;
	uint32_t last = vector_last(&w->pending)->start;
	unsigned width_code = (last > UINT8_MAX) + (last > UINT16_MAX);
	bool is_signal_frame = w->pending.items->flags & RULE_SIGNAL_FRAME;
	unsigned info = width_code | (repeat_size ? INFO_REPEATS : 0) |
			(is_signal_frame ? INFO_SIGNAL_FRAME : 0);
	put_entry(w, info, flexible, repeat_size);
	vector_each(row, &w->pending) {
		put(w, &w->rows, row->start, 1u << width_code);
		sframe_row_write(&w->rows, &w->dialect, row, flexible);
	}
	w->emission->row_count += w->pending.count;
	w->pending.count = 0;
}

static void add_row(struct writer *w, struct piece piece, struct sframe_row row)
{
	const struct sframe_row *last = w->pending.count ? vector_last(&w->pending) : NULL;
	if (!last || piece.start != w->extent.end || piece.function != w->extent.function ||
	    ((last->flags ^ row.flags) & RULE_SIGNAL_FRAME) || w->pending.count == MAX_ROWS) {
		finish_entry(w, 0);
		w->extent = piece;
		last = NULL;
	}
	w->extent.end = piece.end;
	row.start = piece.start - w->extent.start;
	// Rules that differ only in other registers come out the same.
	if (!last || !sframe_rows_agree(last, &row))
		vector_push(&w->pending, row);
}

// Adds the rows of the stub that the piece starts in, and returns where they end.
static uint32_t add_stub(struct writer *w, struct piece piece, struct sframe_row row)
{
	int64_t stub = (int64_t)piece.start - piece.start % row.stub.size;
	uint32_t end = (uint32_t)min_u64(piece.end, stub + row.stub.size);
	uint32_t rise = (uint32_t)min_u64(end, max_u64(piece.start, stub + row.stub.from));
	if (piece.start < rise)
		add_row(w, (struct piece){ piece.start, rise, .function = piece.function }, row);
	row.cfa.offset += row.stub.rise;
	if (rise < end)
		add_row(w, (struct piece){ rise, end, .function = piece.function }, row);
	return end;
}

static void add_stubs(struct writer *w, struct piece piece, struct sframe_row row)
{
	// Some readers count stubs from the entry's start and some from 0, so it has to be aligned.
	if (piece.start % row.stub.size)
		piece.start = add_stub(w, piece, row);
	finish_entry(w, 0);
	if (piece.start == piece.end)
		return;
	add_stub(w, piece, row);
	w->extent.end = piece.end;
	finish_entry(w, row.stub.size);
}

static void put_section(const struct writer *w, struct buffer *out)
{
	const struct sframe_dialect *d = &w->dialect;
	put(w, out, SFRAME_MAGIC, 2);
	put(w, out, d->version, 1);
	// Version 2 may be PC-relative too, but its older readers refuse the flag.
	put(w, out, SFRAME_SORTED | (d->version >= 3 ? SFRAME_PC_RELATIVE : 0), 1);
	put(w, out, d->arch->sframe_abi[d->big_endian], 1);
	put(w, out, 0, 1); // the frame pointer has no fixed place
	put(w, out, (uint64_t)sframe_fixed_return_offset(d->arch), 1);
	put(w, out, 0, 1); // no auxiliary header
	put(w, out, w->entry_count, 4);
	put(w, out, w->emission->row_count, 4);
	put(w, out, w->rows.size, 4);
	put(w, out, 0, 4);		 // the entries come first,
	put(w, out, w->entries.size, 4); // and then the rows
	buffer_append(out, w->entries.data, w->entries.size);
	buffer_append(out, w->rows.data, w->rows.size);
}

// The section is never loaded, and wants no address. But a start has to lie within 2 GiB of it.
static uint64_t section_address(const struct index_header *module)
{
	return module->base + module->code_end <= INT32_MAX ? 0 : module->base + 2 * GIB;
}

static bool check_dialect(const struct sframe_dialect *d, struct error *err)
{
	if (!d->arch->sframe_abi[d->big_endian])
		return error_set(err, ERR_UNSUPPORTED,
				 "SFrame is defined for 64-bit amd64, arm64 and s390x, and this is "
				 "%u-bit %s; debug-frame can hold its rules",
				 8 * d->arch->word_size, d->arch->name);
	if (d->version == 1 && d->arch->cfa_above_sp)
		return error_set(err, ERR_UNSUPPORTED, "SFrame for %s starts at version 2",
				 d->arch->name);
	return true;
}

bool emit_sframe(struct emission *emission, unsigned version, struct error *err)
{
	const struct index *index = emission->index;
	struct writer w = { .emission = emission,
			    .dialect = { index->arch, index->header->big_endian, version },
			    .address = section_address(index->header) };
	if (!check_dialect(&w.dialect, err))
		return false;
	for (struct piece piece = { 0 }; piece_next(index, &piece);) {
		if (!piece.rule)
			continue;
		struct sframe_row row;
		const char *reason = sframe_row_from_rule(&w.dialect, piece.rule, &row);
		if (reason)
			vector_push(&emission->omissions, (struct omission){ piece, reason });
		else if (row.stub.size)
			add_stubs(&w, piece, row);
		else
			add_row(&w, piece, row);
	}
	finish_entry(&w, 0);

	struct buffer section = { 0 };
	put_section(&w, &section);
	table_file_write(&emission->file, emission->object,
			 (struct section){ .name = ".sframe",
					   .type = version >= 3 ? SECTION_GNU_SFRAME : SHT_PROGBITS,
					   .address = w.address,
					   .alignment = 8,
					   .stored = buffer_bytes(&section) });
	bool failed = w.entries.failed || w.rows.failed || w.pending.failed || section.failed ||
		      emission->omissions.failed || emission->file.failed;
	buffer_deinit(&section);
	buffer_deinit(&w.entries);
	buffer_deinit(&w.rows);
	vector_deinit(&w.pending);
	return !failed || error_no_memory(err);
}
