#include "unwind/tables/cfi.h"

#include "unwind/tables/cfi_program.h"

#define NO_CIE UINT64_MAX

struct reader {
	struct rule_table *table;
	const struct table_bytes *section;
	enum rule_source source;
	// FDEs come in runs that share a CIE, so the last one read is all that is kept.
	uint64_t cie_offset;
	struct cie cie;
};

struct entry {
	struct cursor body;  // what follows the length and the id
	uint64_t cie_offset; // NO_CIE if this is one
	bool is_terminator;
};

static struct entry read_entry(const struct reader *r, struct cursor *c)
{
	uint64_t length = cursor_u32(c);
	bool wide = length == UINT32_MAX;
	if (wide)
		length = cursor_u64(c);
	struct entry entry = { .body = cursor_part(c, length), .is_terminator = length == 0 };
	size_t id_offset = entry.body.pos;
	if (r->source == SOURCE_EH_FRAME) {
		uint32_t distance = cursor_u32(&entry.body);
		entry.cie_offset = distance ? (uint32_t)(id_offset - distance) : NO_CIE;
	} else {
		uint64_t id = cursor_uint(&entry.body, wide ? 8 : 4);
		entry.cie_offset = !wide && id == UINT32_MAX ? NO_CIE : id;
	}
	return entry;
}

static bool read_augmentation(struct reader *r, const char *letters, struct cursor *c)
{
	struct cie *cie = &r->cie;
	cie->has_augmentation_data = *letters == 'z';
	struct cursor data = cursor_part(c, cie->has_augmentation_data ? cursor_uleb(c) : 0);
	for (letters += cie->has_augmentation_data; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = cursor_u8(&data);
			break;
		case 'S':
			cie->initial.flags |= RULE_SIGNAL_FRAME;
			break;
		case 'P': // the personality routine
			cfi_read_pointer(&data, cursor_u8(&data), cie->address_size,
					 r->section->address);
			break;
		case 'L': // the encoding of exception tables
			cursor_u8(&data);
			break;
		case 'B': // the other pointer authentication key
		case 'G': // a tagged stack
			break;
		default: // skippable only because its size was given
			return cie->has_augmentation_data;
		}
	}
	return !data.failed;
}

static bool load_cie(struct reader *r, uint64_t offset)
{
	if (offset == r->cie_offset)
		return true;
	r->cie_offset = NO_CIE;
	struct cursor at = cursor_at(r->section->contents, offset, r->section->big_endian);
	struct entry entry = read_entry(r, &at);
	struct cursor *c = &entry.body;
	if (entry.cie_offset != NO_CIE || !rule_table_spend(r->table, cursor_left(c)))
		return false;

	struct cie *cie = &r->cie;
	*cie = (struct cie){ .address_size = r->table->arch->word_size };
	unsigned version = cursor_u8(c), segment_size = 0;
	const char *augmentation = cursor_string(c);
	if (version == 4) {
		cie->address_size = cursor_u8(c);
		segment_size = cursor_u8(c);
	}
	cie->code_factor = cursor_uleb(c);
	cie->data_factor = cursor_sleb(c);
	uint64_t return_column = version == 1 ? cursor_u8(c) : cursor_uleb(c);
	cie->initial.source = r->source;
	cie->initial.return_register = arch_slot_by_dwarf(r->table->arch, return_column);

	bool readable = (version == 1 || version == 3 || version == 4) && segment_size == 0 &&
			(cie->address_size == 4 || cie->address_size == 8);
	if (!readable || !read_augmentation(r, augmentation, c) ||
	    !cfi_run_initial(r->table, cie, *c))
		return false;
	r->cie_offset = offset;
	return true;
}

static bool compile_fde(struct reader *r, struct entry *fde)
{
	if (!load_cie(r, fde->cie_offset))
		return false;
	const struct cie *cie = &r->cie;
	struct cursor *c = &fde->body;
	uint64_t address = r->section->address;
	uint64_t start = cfi_read_pointer(c, cie->pointer_encoding, cie->address_size, address);
	uint64_t size = cfi_read_pointer(c, cie->pointer_encoding & 15, cie->address_size, 0);
	if (cie->has_augmentation_data)
		cursor_skip(c, cursor_uleb(c));

	uint64_t end = add_saturating(start, size);
	if (!code_span(&r->table->code, start, end, &(struct span){ 0 }))
		return !c->failed; // a function that the linker dropped
	return cfi_run_function(r->table, cie, *c, address, start, end);
}

void cfi_compile(struct rule_table *table, const struct table_bytes *section,
		 enum rule_source source)
{
	struct reader r = {
		.table = table, .section = section, .source = source, .cie_offset = NO_CIE
	};
	struct cursor c = cursor_over(section->contents, section->big_endian);
	size_t damaged = 0;
	while (cursor_more(&c) && table->budget > 0) {
		struct entry entry = read_entry(&r, &c);
		if (entry.is_terminator && section->end_is_unknown)
			break;
		if (!entry.is_terminator && entry.cie_offset != NO_CIE && !compile_fde(&r, &entry))
			damaged++;
	}
	if (damaged)
		warn(table->warnings, ".%s has damaged entries (%zu), which were passed over",
		     rule_source_name(source), damaged);
	if (c.failed && !section->end_is_unknown)
		warn(table->warnings, ".%s cannot be read past byte %zu", rule_source_name(source),
		     c.pos);
}

bool cfi_locate_eh_frame(const struct table_bytes *header, unsigned word_size, uint64_t *address)
{
	struct cursor c = cursor_over(header->contents, header->big_endian);
	unsigned version = cursor_u8(&c);
	uint8_t encoding = cursor_u8(&c);
	cursor_skip(&c, 2); // how the search table is encoded; the index has its own
	*address = cfi_read_pointer(&c, encoding, word_size, header->address);
	return version == 1 && !c.failed && *address != 0;
}
