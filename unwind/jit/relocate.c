#include "unwind/jit/relocate.h"

struct linker {
	const struct object *object;
	uint8_t *image;
	uint64_t allowance; // of bytes to go through, as sections may overlap
	size_t failures;
};

struct relocation {
	uint64_t offset, symbol, addend;
	unsigned type;
};

static size_t symbol_size(const struct object *object)
{
	return object->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static size_t value_offset(const struct object *object)
{
	return object->word_size == 8 ? offsetof(Elf64_Sym, st_value)
				      : offsetof(Elf32_Sym, st_value);
}

static uint64_t load(const struct linker *l, struct bytes from, uint64_t offset, size_t width)
{
	struct cursor c = cursor_at(from, offset, l->object->big_endian);
	return cursor_uint(&c, width);
}

static bool store(const struct linker *l, struct bytes into, uint64_t offset, size_t width,
		  uint64_t value)
{
	struct bytes field = bytes_clip(into, offset, width);
	for (size_t i = 0; i < width && field.size == width; i++)
		l->image[field.data - l->image + (l->object->big_endian ? width - 1 - i : i)] =
			(uint8_t)(value >> 8 * i);
	return field.size == width;
}

static struct bytes within_allowance(struct linker *l, const struct section *section)
{
	struct bytes contents = bytes_clip(section->stored, 0, l->allowance);
	l->allowance -= contents.size;
	return contents;
}

static void place_symbols(struct linker *l, struct bytes table)
{
	const struct object *object = l->object;
	size_t home_offset = object->word_size == 8 ? offsetof(Elf64_Sym, st_shndx)
						    : offsetof(Elf32_Sym, st_shndx);
	for (size_t at = 0; at < table.size; at += symbol_size(object)) {
		uint64_t home = load(l, table, at + home_offset, sizeof(uint16_t));
		uint64_t value = load(l, table, at + value_offset(object), object->word_size);
		if (home < min_u64(object->section_count, SHN_LORESERVE))
			store(l, table, at + value_offset(object), object->word_size,
			      value + object->sections[home].address);
	}
}

static struct relocation read_relocation(const struct object *object, struct cursor *c,
					 bool has_addend)
{
	struct relocation r = { .offset = cursor_uint(c, object->word_size) };
	if (object->word_size == 8 && object->machine == EM_MIPS) { // it has room for three types
		r.symbol = cursor_u32(c);
		cursor_skip(c, 3);
		r.type = cursor_u8(c);
	} else {
		uint64_t info = cursor_uint(c, object->word_size);
		r.symbol = object->word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		r.type = object->word_size == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
	}
	r.addend = has_addend ? (uint64_t)cursor_int(c, object->word_size) : 0;
	return r;
}

static bool apply(const struct linker *l, const struct section *target, struct bytes symbols,
		  struct relocation r, bool has_addend)
{
	const struct object *object = l->object;
	for (size_t i = 0, width = 4; i < 2; i++, width *= 2) {
		bool is_relative = r.type == object->arch->relocations.relative[i];
		if (!is_relative && r.type != object->arch->relocations.absolute[i])
			continue;
		uint64_t value =
			load(l, symbols, r.symbol * symbol_size(object) + value_offset(object),
			     object->word_size);
		value += has_addend ? r.addend : load(l, target->stored, r.offset, width);
		value -= is_relative ? target->address + r.offset : 0;
		return store(l, target->stored, r.offset, width, value);
	}
	return false;
}

static bool is_frames(const struct section *section)
{
	return strcmp(section->name, ".eh_frame") == 0 ||
	       strcmp(section->name, ".debug_frame") == 0;
}

static void apply_all(struct linker *l, const struct section *table, uint64_t spare_address)
{
	const struct object *object = l->object;
	if (table->info >= object->section_count || table->link >= object->section_count)
		return;
	struct section *target = &object->sections[table->info];
	if (!is_frames(target) && !bytes_start_with(bytes_of_string(target->name), ".debug_"))
		return;
	if ((target->flags & SHF_ALLOC) && target->address == 0)
		target->address = spare_address;
	bool has_addend = table->type == SHT_RELA;
	for (struct cursor c = cursor_over(within_allowance(l, table), object->big_endian);
	     cursor_more(&c);) {
		struct relocation r = read_relocation(object, &c, has_addend);
		// Debug information also refers to such things as thread-local variables.
		if (r.type != 0 && !c.failed &&
		    !apply(l, target, object->sections[table->link].stored, r, has_addend))
			l->failures += is_frames(target);
	}
}

size_t object_relocate(struct object *object, uint8_t *image, uint64_t spare_address)
{
	struct linker l = { object, image, .allowance = object->file.size };
	const struct section *sections = object->sections;
	for (size_t i = 0; i < object->section_count; i++)
		if (sections[i].type == SHT_SYMTAB)
			place_symbols(&l, within_allowance(&l, &sections[i]));
	for (size_t i = 0; i < object->section_count; i++)
		if (sections[i].type == SHT_REL || sections[i].type == SHT_RELA)
			apply_all(&l, &sections[i], spare_address);
	return l.failures;
}
