#include "unwind/tables/cfi_entry.h"

#define WIDE_LENGTH UINT32_MAX // the true length follows, in 64 bits
#define MAX_AUGMENTATION 16

enum {
	// How the number is stored
	DW_EH_PE_absptr = 0x00,
	DW_EH_PE_uleb128 = 0x01,
	DW_EH_PE_udata2 = 0x02,
	DW_EH_PE_udata4 = 0x03,
	DW_EH_PE_udata8 = 0x04,
	DW_EH_PE_signed = 0x08,
	FORMAT_BITS = 0x0f,

	// What it is relative to
	DW_EH_PE_pcrel = 0x10,
	DW_EH_PE_textrel = 0x20,
	DW_EH_PE_datarel = 0x30,
	DW_EH_PE_funcrel = 0x40,
	DW_EH_PE_aligned = 0x50,
	BASE_BITS = 0x70,

	DW_EH_PE_indirect = 0x80,
	DW_EH_PE_omit = 0xff,
};

struct cfi_section cfi_section_of(struct rule_table *table, const struct table_bytes *bytes,
				  enum rule_source source)
{
	struct cfi_section section = { .table = table, .bytes = bytes, .source = source };
	if (bytes->object) {
		section.text =
			bytes->object->generated_text ?: object_section(bytes->object, ".text");
		section.data = object_section(bytes->object, ".got.plt")
				       ?: object_section(bytes->object, ".got");
	}
	return section;
}

static uint64_t wrapped(uint64_t address, unsigned address_size)
{
	return address_size == 4 ? (uint32_t)address : address;
}

static uint64_t read_number(struct cursor *c, uint8_t encoding, unsigned address_size,
			    uint64_t section_address)
{
	if ((encoding & BASE_BITS) == DW_EH_PE_aligned)
		cursor_skip(c, -(section_address + c->pos) % address_size);
	bool is_signed = encoding & DW_EH_PE_signed;
	unsigned format = encoding & FORMAT_BITS & ~DW_EH_PE_signed;
	size_t width = 0; // fails the read
	if (format == DW_EH_PE_uleb128)
		return cursor_leb(c, is_signed);
	if (format == DW_EH_PE_absptr)
		width = address_size;
	else if (format <= DW_EH_PE_udata8)
		width = (size_t)2 << (format - DW_EH_PE_udata2);
	return is_signed ? (uint64_t)cursor_int(c, width) : cursor_uint(c, width);
}

static uint64_t address_of(const struct section *base, struct cursor *c)
{
	if (!base)
		cursor_fail(c);
	return base ? base->address : 0;
}

static uint64_t load_pointer(const struct cfi_section *section, uint64_t address, unsigned size,
			     struct cursor *c)
{
	const struct object *object = section->bytes->object;
	struct bytes cell = { 0 };
	if (object && rule_table_spend(section->table, object->segment_count))
		cell = object_bytes_at(object, address);
	struct cursor pointer = cursor_over(cell, c->big_endian);
	address = cursor_uint(&pointer, size);
	if (pointer.failed)
		cursor_fail(c);
	return address;
}

uint64_t cfi_read_location(const struct cfi_section *section, const struct cie *cie,
			   struct cursor *c, uint64_t function)
{
	cursor_skip(c, cie->segment_size); // Linux has one flat address space
	uint8_t encoding = cie->pointer_encoding;
	uint64_t here = section->bytes->address + c->pos;
	uint64_t address = read_number(c, encoding, cie->address_size, section->bytes->address);
	switch (encoding & BASE_BITS) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_aligned:
		break;
	case DW_EH_PE_pcrel: // a linker may zero the field of a function that it dropped
		address += address ? here : 0;
		break;
	case DW_EH_PE_textrel:
		address += address_of(section->text, c);
		break;
	case DW_EH_PE_datarel:
		address += address_of(section->data, c);
		break;
	case DW_EH_PE_funcrel:
		address += function;
		break;
	default:
		cursor_fail(c);
	}
	address = wrapped(address, cie->address_size);
	if ((encoding & DW_EH_PE_indirect) && address != 0)
		address = load_pointer(section, address, cie->address_size, c);
	return address & ~(uint64_t)section->table->arch->mode_bit;
}

uint64_t cfi_read_header(const struct table_bytes *header, unsigned word_size)
{
	struct cursor c = cursor_over(header->contents, header->big_endian);
	unsigned version = cursor_u8(&c);
	uint8_t encoding = cursor_u8(&c);
	cursor_skip(&c, 2); // how the search table is encoded; the index has its own
	uint64_t here = header->address + c.pos;
	uint64_t address = read_number(&c, encoding, word_size, header->address);
	if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
		address += here;
	else if ((encoding & BASE_BITS) == DW_EH_PE_datarel)
		address += header->address;
	return version == 1 && !c.failed ? wrapped(address, word_size) : 0;
}

// With a 64-bit length, the LSB keeps the id at four bytes while binutils and gdb widen it to
// eight. The wide reading is right if it makes this a CIE, or leads to one that agrees.
static bool has_wide_id(struct cursor body)
{
	size_t id_offset = body.pos;
	uint64_t distance = cursor_u64(&body);
	if (distance == 0)
		return !body.failed;
	cursor_seek(&body, id_offset - distance);
	bool is_wide = cursor_u32(&body) == WIDE_LENGTH;
	cursor_skip(&body, is_wide ? 8 : 0);
	return cursor_uint(&body, is_wide ? 8 : 4) == 0 && !body.failed;
}

struct cfi_entry cfi_read_entry(struct cursor *c, enum rule_source source)
{
	uint64_t length = cursor_u32(c);
	bool is_wide = length == WIDE_LENGTH;
	if (is_wide)
		length = cursor_u64(c);
	struct cfi_entry entry = { .body = cursor_part(c, length), .is_terminator = length == 0 };
	size_t id_offset = entry.body.pos;
	if (source == SOURCE_EH_FRAME) {
		uint64_t distance =
			cursor_uint(&entry.body, is_wide && has_wide_id(entry.body) ? 8 : 4);
		entry.cie_offset = distance ? (uint32_t)(id_offset - distance) : NO_CIE;
	} else {
		uint64_t id = cursor_uint(&entry.body, is_wide ? 8 : 4);
		entry.cie_offset = !is_wide && id == UINT32_MAX ? NO_CIE : id;
	}
	return entry;
}

static bool read_augmentation(struct cie *cie, const char *letters, struct cursor *c,
			      uint64_t section_address)
{
	if (strcmp(letters, "armcc+") == 0) // Arm's compiler, saying that it follows the standard
		return true;
	cie->has_augmentation_data = *letters == 'z';
	struct cursor data = cursor_part(c, cie->has_augmentation_data ? cursor_uleb(c) : 0);
	uint8_t encoding;
	for (letters += cie->has_augmentation_data; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = cursor_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'P': // the personality routine
			encoding = cursor_u8(&data);
			if (encoding != DW_EH_PE_omit)
				read_number(&data, encoding, cie->address_size, section_address);
			break;
		case 'L': // the encoding of exception tables
			cursor_u8(&data);
			break;
		case 'B': // the other pointer authentication key
		case 'G': // a tagged stack
			break;
		default: // skippable only because its size was given
			return cie->has_augmentation_data && !data.failed;
		}
	}
	return !data.failed;
}

static const char *read_letters(struct cursor *c)
{
	struct cursor ahead = *c;
	struct cursor near = cursor_part(&ahead, min_u64(cursor_left(c), MAX_AUGMENTATION));
	const char *letters = cursor_string(&near);
	if (near.failed)
		cursor_fail(c);
	cursor_seek(c, near.pos);
	return letters;
}

bool cfi_read_cie(const struct table_bytes *section, enum rule_source source, uint64_t offset,
		  unsigned word_size, struct cie *cie)
{
	struct cursor at = cursor_at(section->contents, offset, section->big_endian);
	struct cfi_entry entry = cfi_read_entry(&at, source);
	struct cursor *c = &entry.body;
	unsigned version = cursor_u8(c);
	if (entry.cie_offset != NO_CIE || (version != 1 && version != 3 && version != 4))
		return false;

	*cie = (struct cie){ .address_size = word_size };
	const char *letters = read_letters(c);
	if (strncmp(letters, "eh", 2) == 0) { // gcc 2 kept the address of an exception table here
		letters += 2;
		cursor_skip(c, word_size);
	}
	if (version == 4) {
		cie->address_size = cursor_u8(c);
		cie->segment_size = cursor_u8(c);
	}
	cie->code_factor = cursor_uleb(c);
	cie->data_factor = cursor_sleb(c);
	cie->return_column = version == 1 ? cursor_u8(c) : cursor_uleb(c);
	if ((cie->address_size != 4 && cie->address_size != 8) ||
	    !read_augmentation(cie, letters, c, section->address))
		return false;
	cie->instructions = *c;
	return !c->failed;
}

bool cfi_read_fde(const struct cfi_section *section, const struct cie *cie, struct cursor body,
		  struct fde *fde)
{
	fde->start = cfi_read_location(section, cie, &body, 0);
	uint64_t size =
		read_number(&body, cie->pointer_encoding & FORMAT_BITS, cie->address_size, 0);
	fde->end = add_saturating(fde->start, wrapped(size, cie->address_size));
	if (cie->has_augmentation_data)
		cursor_skip(&body, cursor_uleb(&body));
	fde->instructions = body;
	return !body.failed;
}
