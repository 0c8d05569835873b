// The layout of a process, read from its maps and its auxiliary vector. It borrows their bytes,
// and is immutable once made.
#pragma once

#include "clients/capture/minidump.h"

struct range {
	uint64_t start, end;
};

static inline bool range_holds(struct range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

struct mapping {
	struct range range;
	uint64_t offset, inode;
	struct bytes path; // or a label, such as "[heap]"
	bool readable, writable, executable, shared;
	bool in_module; // or its .bss; not known until the modules have been listed
};

// To read a device's memory can have effects.
static inline bool mapping_is_device(const struct mapping *mapping)
{
	return bytes_start_with(mapping->path, "/dev/") &&
	       !bytes_start_with(mapping->path, "/dev/shm/") &&
	       !bytes_start_with(mapping->path, "/dev/ashmem") &&
	       !bytes_start_with(mapping->path, "/dev/zero");
}

struct address_space {
	const struct capture_cpu *cpu;
	struct capture_memory memory;
	const struct mapping *mappings; // in order, and disjoint
	size_t mapping_count;
	uint64_t page_size, entry_point, vdso;
	// The top of the first stack, where the kernel put the arguments and the environment.
	struct range secrets;
};

static inline bool mapping_is_file(const struct mapping *mapping)
{
	return bytes_start_with(mapping->path, "/");
}

// gdb's cores call everything readable.
static inline bool mapping_is_guard(const struct mapping *mapping)
{
	return !mapping->writable && !mapping->executable && !mapping_is_file(mapping);
}

// One page of code from no file, as arm's kernel and qemu keep their signal trampolines in.
// amd64's vsyscall page, in the kernel's half, is none.
static inline bool mapping_is_stub(const struct address_space *space, const struct mapping *mapping)
{
	return mapping->executable && !mapping_is_file(mapping) &&
	       mapping->range.end <= INT64_MAX &&
	       mapping->range.end - mapping->range.start <= space->page_size;
}

// How many mappings address_space_init needs room for.
size_t address_space_measure(const struct capture_process *process);
void address_space_init(struct address_space *space, const struct capture_process *process,
			struct mapping *room);

// The mapping that holds the address, or NULL.
const struct mapping *mapping_at(const struct address_space *space, uint64_t address);
// The first readable mapping that holds the address or lies not far above it, or NULL.
const struct mapping *readable_mapping_from(const struct address_space *space, uint64_t address);
