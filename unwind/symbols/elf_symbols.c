#include "unwind/symbols/elf_symbols.h"

#include "unwind/symbols/demangle.h"

#define MAX_COMPARED 1024

struct raw_symbol {
	uint32_t name;
	unsigned type, binding, section;
	uint64_t address, size;
};

static const struct section *table_of_type(const struct object *object, uint32_t type)
{
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *s = &object->sections[i];
		if (s->type == type && s->stored.size && s->link < object->section_count)
			return s;
	}
	return NULL;
}

bool has_symbol_table(const struct object *object)
{
	return table_of_type(object, SHT_SYMTAB) != NULL;
}

static struct raw_symbol read_symbol(struct cursor *c, unsigned word_size)
{
	struct raw_symbol raw = { .name = cursor_u32(c) };
	if (word_size == 4) {
		raw.address = cursor_u32(c);
		raw.size = cursor_u32(c);
	}
	unsigned info = cursor_u8(c);
	raw.type = ELF64_ST_TYPE(info);
	raw.binding = ELF64_ST_BIND(info);
	cursor_skip(c, 1); // visibility
	raw.section = cursor_u16(c);
	if (word_size == 8) {
		raw.address = cursor_u64(c);
		raw.size = cursor_u64(c);
	}
	return raw;
}

// Orders aliases as a person would: raise before gsignal, and both before __GI_raise.
static uint32_t drawbacks_of(const struct raw_symbol *raw, const char *name)
{
	uint32_t underscores = 0;
	while (underscores < 7 && name[underscores] == '_')
		underscores++;
	uint32_t binding = raw->binding == STB_GLOBAL ? 0 : raw->binding == STB_LOCAL ? 2 : 1;
	uint32_t drawbacks = raw->type == STT_NOTYPE;
	drawbacks = drawbacks << 1 | (strncmp(name, "__GI_", 5) == 0);
	drawbacks = drawbacks << 3 | underscores;
	drawbacks = drawbacks << 2 | binding;
	return drawbacks << 16 | (uint32_t)name_without_suffixes(name).size;
}

static bool names_code(const struct raw_symbol *raw, const struct section *home, const char *name)
{
	if (!name || !*name || raw->section == SHN_UNDEF ||
	    (home && !(home->flags & SHF_EXECINSTR)))
		return false;
	if (raw->type == STT_FUNC || raw->type == STT_GNU_IFUNC)
		return true;
	// Hand-written assembly often leaves its labels untyped; $x and .L3 are an assembler's own.
	return raw->type == STT_NOTYPE && home && name[0] != '$' && name[0] != '.';
}

static void read_table(elf_symbol_list *symbols, const struct object *object, uint32_t type,
		       const struct code_range *code)
{
	const struct section *table = table_of_type(object, type);
	if (!table)
		return;
	struct bytes names = string_table(object->sections[table->link].stored);
	struct cursor c = cursor_over(table->stored, object->big_endian);
	while (cursor_more(&c)) {
		struct raw_symbol raw = read_symbol(&c, object->word_size);
		const char *name = string_table_at(names, raw.name);
		const struct section *home =
			raw.section < min_u64(object->section_count, SHN_LORESERVE)
				? &object->sections[raw.section]
				: NULL;
		uint64_t end = raw.size || !home ? add_saturating(raw.address, raw.size)
						 : add_saturating(home->address, home->size);
		struct span span;
		if (!c.failed && names_code(&raw, home, name) &&
		    code_span(code, raw.address, end, &span))
			vector_push(symbols,
				    (struct elf_symbol){ span.start, span.end, name, raw.size != 0,
							 drawbacks_of(&raw, name) });
	}
}

static int by_address_then_preference(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->drawbacks, b->drawbacks) ?:
		strncmp(a->name, b->name, MAX_COMPARED);
}

void elf_symbols_read(elf_symbol_list *symbols, const struct object *objects, size_t object_count,
		      struct code_range code)
{
	for (size_t i = 0; i < object_count; i++) {
		read_table(symbols, &objects[i], SHT_SYMTAB, &code);
		read_table(symbols, &objects[i], SHT_DYNSYM, &code);
	}
	vector_sort(symbols, by_address_then_preference);

	size_t kept = 0;
	vector_each(symbol, symbols) {
		struct elf_symbol *last = kept ? &symbols->items[kept - 1] : NULL;
		if (!last || last->start != symbol->start) {
			if (last && !last->sized)
				last->end = (uint32_t)min_u64(last->end, symbol->start);
			symbols->items[kept++] = *symbol;
		} else if (symbol->sized && (!last->sized || symbol->end > last->end)) {
			last->sized = true; // an alias may know the size better
			last->end = symbol->end;
		}
	}
	symbols->count = kept;
}

static int offset_against_symbol(const void *offset, const void *symbol)
{
	return COMPARE(*(const uint32_t *)offset, ((const struct elf_symbol *)symbol)->start);
}

const struct elf_symbol *elf_symbol_at(const elf_symbol_list *symbols, uint32_t offset)
{
	if (symbols->count == 0)
		return NULL;
	return bsearch(&offset, symbols->items, symbols->count, sizeof *symbols->items,
		       offset_against_symbol);
}
