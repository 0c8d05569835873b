// The program under test, as /proc shows it: its memory, mappings and modules. Under qemu it is a
// part of qemu's own address space. Addresses here are always the guest's.
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "tests/oracle/cpu.h"
#include "unwind/objects/object.h"

#include <sys/types.h>

#define GUEST_PAGE (4 * KIB)

struct region {
	uint64_t start, end, file_offset;
	const char *path; // NULL unless it maps a module's file
	unsigned flags;	  // PF_R, PF_W and PF_X
};

struct image {
	const char *path;
	uint64_t start, end;
	struct object object;
	bool is_vdso;
};

struct guest {
	struct arena arena; // owns every path and object
	const char *path;
	struct object program;
	const struct cpu *cpu;

	pid_t pid;
	int memory;
	uint64_t host_base, limit; // where address 0 lies in the process, and where addresses end

	struct bytes auxiliary_vector;
	uint64_t entry, vdso;
	VECTOR(struct region) regions;
	VECTOR(struct image) images;
};

// Reads the program's headers. A stepper then starts it, and calls guest_attach.
void guest_init(struct guest *guest, const char *path);
void guest_deinit(struct guest *guest);
// `sp` is the stack pointer at the first instruction, above which the auxiliary vector lies.
void guest_attach(struct guest *guest, pid_t pid, uint64_t sp);

void guest_read(const struct guest *guest, uint64_t address, void *out, size_t size);
uint64_t guest_word(const struct guest *guest, uint64_t address);
struct instruction guest_instruction(const struct guest *guest, const struct context *context);

// The first instruction of the program, and of one of its functions.
uint64_t guest_entry(const struct guest *guest);
uint64_t guest_function(const struct guest *guest, const char *name);

// Call once, when the libraries are loaded.
void guest_find_images(struct guest *guest);
void guest_read_regions(struct guest *guest);

// These return NULL if there is none.
const struct image *guest_image_at(const struct guest *guest, uint64_t address);
const struct region *guest_region_at(const struct guest *guest, uint64_t address);
