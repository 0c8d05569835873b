#include "clients/capture/elf_headers.h"

static bool is_wide(const struct capture_cpu *cpu)
{
	return cpu->layout->word_size == 8;
}

bool elf_parse_header(const struct capture_cpu *cpu, struct bytes raw, struct elf_header *header)
{
	struct cursor c = cursor_at(raw, offsetof(Elf32_Ehdr, e_entry), cpu->big_endian);
	cpu_word(cpu, &c);
	header->segments_at = cpu_word(cpu, &c);
	header->sections_at = cpu_word(cpu, &c);
	cursor_skip(&c, 6); // flags, and its own size
	header->segment_size = cursor_u16(&c);
	header->segment_count = cursor_u16(&c);
	header->section_size = cursor_u16(&c);
	header->section_count = cursor_u16(&c);
	header->section_names = cursor_u16(&c);
	return !c.failed && bytes_start_with(raw, ELFMAG) &&
	       raw.data[EI_CLASS] == (is_wide(cpu) ? ELFCLASS64 : ELFCLASS32) &&
	       raw.data[EI_DATA] == (cpu->big_endian ? ELFDATA2MSB : ELFDATA2LSB) &&
	       header->segment_size == (is_wide(cpu) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
}

struct elf_segment elf_parse_segment(const struct capture_cpu *cpu, struct bytes raw)
{
	struct cursor c = cpu_cursor(cpu, raw);
	struct elf_segment segment = { .type = cursor_u32(&c) };
	if (is_wide(cpu))
		segment.flags = cursor_u32(&c);
	segment.offset = cpu_word(cpu, &c);
	segment.address = cpu_word(cpu, &c);
	cpu_word(cpu, &c); // the physical address
	segment.file_size = cpu_word(cpu, &c);
	segment.memory_size = cpu_word(cpu, &c);
	if (!is_wide(cpu))
		segment.flags = cursor_u32(&c);
	segment.alignment = cpu_word(cpu, &c);
	return segment;
}

struct elf_section elf_parse_section(const struct capture_cpu *cpu, struct bytes raw)
{
	struct cursor c = cpu_cursor(cpu, raw);
	struct elf_section section = { .name = cursor_u32(&c) };
	cursor_skip(&c, 4 + 2 * cpu->layout->word_size); // type, flags and address
	section.offset = cpu_word(cpu, &c);
	section.size = cpu_word(cpu, &c);
	cursor_skip(&c, 8); // two links
	section.alignment = cpu_word(cpu, &c);
	return section;
}

struct bytes elf_find_note(const struct capture_cpu *cpu, struct bytes notes, uint64_t alignment,
			   const char *owner, uint32_t type)
{
	struct bytes wanted = { (const uint8_t *)owner, strlen(owner) + 1 };
	size_t unit = alignment == 8 ? 8 : 4;
	for (struct cursor c = cpu_cursor(cpu, notes); cursor_more(&c);) {
		uint32_t name_size = cursor_u32(&c);
		uint32_t size = cursor_u32(&c);
		bool has_type = cursor_u32(&c) == type;
		struct bytes name = cursor_bytes(&c, name_size);
		cursor_skip(&c, -c.pos % unit);
		struct bytes contents = cursor_bytes(&c, size);
		if (has_type && bytes_equal(name, wanted))
			return contents;
		cursor_skip(&c, -c.pos % unit);
	}
	return (struct bytes){ 0 };
}
