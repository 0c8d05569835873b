#include "unwind/probe/gdb_entry.h"

#include <elf.h>

#define DEBUG_FRAME_CIE UINT32_MAX

struct survey {
	const struct probe *probe;
	const struct gdb_entry *entry;
	uint64_t *allowance;
	range_visitor *visit;
	void *context;
};

struct section_header {
	uint32_t name;
	uint64_t flags, address, offset, size;
};

static size_t header_size(const struct probe *probe)
{
	return probe->word_size == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
}

static size_t section_header_size(const struct probe *probe)
{
	return probe->word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

bool gdb_entry_find_image(const struct probe *probe, uint64_t address, struct gdb_entry *entry)
{
	struct cursor c = probe_cursor(probe, address, 32);
	cursor_skip(&c, 2 * (uint64_t)probe->word_size); // the links
	entry->image = probe_word(probe, &c);
	struct cursor elf = probe_cursor(probe, entry->image, header_size(probe));
	if (!bytes_start_with(cursor_bytes(&elf, SELFMAG), ELFMAG) ||
	    cursor_u8(&elf) != (probe->word_size == 8 ? ELFCLASS64 : ELFCLASS32) ||
	    cursor_u8(&elf) != (probe->big_endian ? ELFDATA2MSB : ELFDATA2LSB))
		return false;
	cursor_seek(&elf, offsetof(Elf32_Ehdr, e_machine));
	if (cursor_u16(&elf) != EM_386) // which alone aligns 64 bits to 32
		cursor_skip(&c, -c.pos % 8);
	entry->size = cursor_u64(&c);
	return !c.failed;
}

bool gdb_entry_read(const struct probe *probe, uint64_t address, struct gdb_entry *entry)
{
	return gdb_entry_find_image(probe, address, entry) && entry->size >= header_size(probe) &&
	       entry->size <= MAX_JIT_IMAGE_SIZE;
}

// The cursor has failed unless the whole part is there.
static struct cursor read_part(const struct survey *s, uint64_t offset, uint64_t size)
{
	bool fits = add_saturating(offset, size) <= s->entry->size && size <= *s->allowance;
	*s->allowance -= min_u64(size, *s->allowance) * (size <= s->entry->size);
	struct cursor c = probe_cursor(s->probe, s->entry->image + offset, fits ? (size_t)size : 0);
	cursor_has(&c, size);
	return c;
}

static inline struct section_header read_section(const struct probe *probe, struct cursor *table)
{
	struct cursor c = cursor_part(table, section_header_size(probe));
	struct section_header section = { .name = cursor_u32(&c) };
	cursor_skip(&c, 4); // its type
	section.flags = probe_word(probe, &c);
	section.address = probe_word(probe, &c);
	section.offset = probe_word(probe, &c);
	section.size = probe_word(probe, &c);
	return section;
}

static bool visit_range(const struct survey *s, uint64_t start, uint64_t size)
{
	if (start == 0 || size == 0)
		return false;
	s->visit(s->context, (struct address_range){ start, add_saturating(start, size) });
	return true;
}

static bool visit_frame_entries(const struct survey *s, struct cursor frames)
{
	while (cursor_more(&frames)) {
		struct cursor c = cursor_part(&frames, cursor_u32(&frames));
		bool is_fde = cursor_u32(&c) != DEBUG_FRAME_CIE;
		uint64_t start = probe_word(s->probe, &c);
		uint64_t size = probe_word(s->probe, &c);
		if (is_fde && !c.failed)
			visit_range(s, start, size);
	}
	return !frames.failed;
}

// Mono leaves .text empty, and shows where its methods lie only by describing them.
static bool visit_described_code(const struct survey *s, struct cursor table, unsigned names_number)
{
	static const uint8_t wanted[] = ".debug_frame";
	struct cursor at = table;
	cursor_skip(&at, (uint64_t)names_number * section_header_size(s->probe));
	struct section_header section = read_section(s->probe, &at);
	struct cursor strings = read_part(s, section.offset, section.size);
	for (struct bytes names = cursor_rest(&strings); cursor_more(&table);) {
		section = read_section(s->probe, &table);
		if (bytes_equal(bytes_clip(names, section.name, sizeof wanted),
				(struct bytes){ wanted, sizeof wanted }))
			return visit_frame_entries(s, read_part(s, section.offset, section.size));
	}
	return !strings.failed;
}

bool gdb_entry_visit_code(const struct probe *probe, const struct gdb_entry *entry,
			  uint64_t *allowance, range_visitor *visit, void *context)
{
	struct survey s = { probe, entry, allowance, visit, context };
	struct cursor header = read_part(&s, 0, header_size(probe));
	cursor_skip(&header, offsetof(Elf32_Ehdr, e_entry) + 2 * (uint64_t)probe->word_size);
	uint64_t table_offset = probe_word(probe, &header);
	cursor_seek(&header, header_size(probe) - 2 * sizeof(uint16_t));
	uint64_t count = cursor_u16(&header);
	unsigned names_number = cursor_u16(&header);
	struct cursor table = read_part(&s, table_offset, count * section_header_size(probe));
	if (header.failed || table.failed)
		return false;
	bool has_code = false;
	for (struct cursor c = table; cursor_more(&c);) {
		struct section_header section = read_section(probe, &c);
		if (section.flags & SHF_EXECINSTR)
			has_code |= visit_range(&s, section.address, section.size);
	}
	return has_code || visit_described_code(&s, table, names_number);
}
