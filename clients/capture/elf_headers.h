// ELF's headers and notes, of either class and byte order, without libelf. No state.
#pragma once

#include "clients/capture/cpu.h"

#include <elf.h>

#define ELF_MAX_RECORD_SIZE 64 // of any of the three headers

struct elf_header {
	uint64_t segments_at, sections_at;
	uint16_t segment_size, segment_count, section_size, section_count, section_names;
};

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
	uint32_t name;
	uint64_t offset, size, alignment;
};

// Fails unless it is the header of a file with the CPU's word size and byte order.
bool elf_parse_header(const struct capture_cpu *cpu, struct bytes raw, struct elf_header *header);
struct elf_segment elf_parse_segment(const struct capture_cpu *cpu, struct bytes raw);
struct elf_section elf_parse_section(const struct capture_cpu *cpu, struct bytes raw);

// The contents of the first such note, or nothing.
struct bytes elf_find_note(const struct capture_cpu *cpu, struct bytes notes, uint64_t alignment,
			   const char *owner, uint32_t type);
