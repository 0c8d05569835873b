// A dump's list of modules. The list borrows its array, and belongs to one thread.
#pragma once

#include "clients/capture/image.h"
#include "clients/capture/memory_list.h"

#define DELETED_IMAGE_RANGES 256 // the most that it adds to a memory list

struct module_list {
	struct md_module *items; // the executable first
	size_t count;
	char version[128]; // of the executable's package; empty if unknown
	uint64_t deleted_image_bytes;
	struct image image;
};

// How many items the list needs room for.
size_t module_list_measure(const struct capture_process *process);

// Also asks `memory` for the modules that no file holds any more.
struct md_location module_list_write(struct module_list *list,
				     const struct capture_process *process,
				     const struct address_space *space, struct memory_list *memory,
				     struct output *out);

// The module that holds the address, or NULL.
const struct md_module *module_list_find(const struct module_list *list, uint64_t address);
