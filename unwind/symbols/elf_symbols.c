#include "unwind/symbols/elf_symbols.h"

#include "base/sort.h"
#include "unwind/objects/dynamic.h"
#include "unwind/symbols/demangle.h"

#define MAX_COMPARED 1024
#define VERSION_IS_HIDDEN 0x8000

struct raw_symbol {
	uint32_t name;
	unsigned type, binding, section;
	uint64_t address, size;
	bool is_obsolete; // a version that only programs linked long ago can ask for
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

// Orders aliases as a person would: raise before gsignal, and both before __GI_raise. Local names
// come late, so that a function keeps the name that it exports when its debug file arrives.
static uint32_t drawbacks_of(const struct raw_symbol *raw, const char *name)
{
	struct bytes plain = name_without_suffixes(name);
	uint32_t underscores = 0;
	while (underscores < 7 && name[underscores] == '_')
		underscores++;
	const char *version = memchr(name, '@', strnlen(name, MAX_COMPARED));
	uint32_t drawbacks = raw->type == STT_NOTYPE;
	drawbacks = drawbacks << 1 | (strncmp(name, "__GI_", 5) == 0);
	drawbacks = drawbacks << 1 | (raw->binding == STB_LOCAL);
	drawbacks = drawbacks << 3 | underscores;
	drawbacks = drawbacks << 1 | (raw->size == 0); // a marker, such as the start of a section
	drawbacks = drawbacks << 1 | (raw->is_obsolete || (version && version[1] != '@'));
	drawbacks = drawbacks << 1 | (bytes_without_suffix(plain, "64").size < plain.size);
	drawbacks = drawbacks << 1 | (raw->binding != STB_GLOBAL);
	return drawbacks << 16 | (uint32_t)plain.size;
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

struct reader {
	elf_symbol_list *symbols;
	const struct object *loaded;
	struct code_range code;
};

static void add_symbol(const struct reader *r, const struct object *object, struct raw_symbol raw,
		       const char *name)
{
	const struct section *home = raw.section < min_u64(object->section_count, SHN_LORESERVE)
					     ? &object->sections[raw.section]
					     : NULL;
	uint64_t entry = object_function_entry(r->loaded, raw.address);
	if (entry != raw.address)
		home = NULL;
	uint8_t mode = object->arch ? entry & object->arch->mode_bit : 0;
	uint64_t start = entry - mode;
	// With no sections to end it, _init would run on over every function that is not exported.
	if (raw.size == 0 && object->section_count == 0)
		raw.size = 1;
	uint64_t end = raw.size ? add_saturating(start, raw.size)
		       : home	? add_saturating(home->address, home->size)
				: r->code.end;
	struct span span;
	if (names_code(&raw, home, name) && code_span(&r->code, start, end, &span))
		vector_push(r->symbols,
			    (struct elf_symbol){ span.start, span.end, name, .sized = raw.size != 0,
						 .mode = mode, .is_label = raw.type == STT_NOTYPE,
						 .drawbacks = drawbacks_of(&raw, name) });
}

static void read_table(const struct reader *r, const struct object *object, struct bytes table,
		       struct bytes names, struct bytes versions)
{
	struct cursor version = cursor_over(versions, object->big_endian);
	for (struct cursor c = cursor_over(table, object->big_endian); cursor_more(&c);) {
		struct raw_symbol raw = read_symbol(&c, object->word_size);
		raw.is_obsolete = cursor_u16(&version) & VERSION_IS_HIDDEN;
		if (!c.failed)
			add_symbol(r, object, raw, string_table_at(names, raw.name));
	}
}

static bool read_section(const struct reader *r, const struct object *object, uint32_t type)
{
	const struct section *table = table_of_type(object, type);
	const struct section *versions =
		type == SHT_DYNSYM ? table_of_type(object, SHT_GNU_versym) : NULL;
	if (table)
		read_table(r, object, table->stored,
			   string_table(object->sections[table->link].stored),
			   versions ? versions->stored : (struct bytes){ 0 });
	return table != NULL;
}

static int by_preference(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;
	return COMPARE(a->drawbacks, b->drawbacks) ?: strncmp(a->name, b->name, MAX_COMPARED);
}

static void sort_by_address_then_preference(elf_symbol_list *symbols)
{
	vector_sort_by(symbols, start);
	if (symbols->failed)
		symbols->count = 0;
	for (size_t first = 0, next = 1; first < symbols->count; first = next++) {
		while (next < symbols->count &&
		       symbols->items[next].start == symbols->items[first].start)
			next++;
		if (next - first > 1)
			qsort(symbols->items + first, next - first, sizeof *symbols->items,
			      by_preference);
	}
}

void elf_symbols_read(elf_symbol_list *symbols, const struct object *objects, size_t object_count,
		      struct code_range code)
{
	struct reader r = { symbols, objects, code };
	for (const struct object *object = objects; object < objects + object_count; object++) {
		read_section(&r, object, SHT_SYMTAB);
		if (!read_section(&r, object, SHT_DYNSYM) && object == r.loaded) {
			struct dynamic dynamic = dynamic_of(object);
			read_table(&r, object, dynamic.symbols, dynamic.strings,
				   (struct bytes){ 0 });
		}
	}
	sort_by_address_then_preference(symbols);

	size_t kept = 0;
	vector_each(symbol, symbols) {
		struct elf_symbol *last = kept ? &symbols->items[kept - 1] : NULL;
		if (!last || last->start != symbol->start) {
			if (last && !last->sized)
				last->end = (uint32_t)min_u64(last->end, symbol->start);
			symbols->items[kept++] = *symbol;
			continue;
		}
		last->has_aliases |= !bytes_equal(name_without_suffixes(last->name),
						  name_without_suffixes(symbol->name));
		if (symbol->sized && (!last->sized || symbol->end > last->end)) {
			last->sized = true; // an alias may know the size better
			last->end = symbol->end;
		}
	}
	symbols->count = kept;
}

const struct elf_symbol *elf_symbol_before(const elf_symbol_list *symbols, uint32_t offset)
{
	if (symbols->count == 0)
		return NULL;
	const struct elf_symbol *symbol = symbols->items;
	for (size_t left = symbols->count; left > 1; left -= left / 2)
		symbol += symbol[left / 2].start <= offset ? left / 2 : 0;
	return symbol->start <= offset ? symbol : NULL;
}

const struct elf_symbol *elf_symbol_at(const elf_symbol_list *symbols, uint32_t offset)
{
	const struct elf_symbol *symbol = elf_symbol_before(symbols, offset);
	return symbol && symbol->start == offset ? symbol : NULL;
}
