// An ELF image that a process has loaded: where it lies, and what identifies it. The caller owns
// the struct, which is too large for a small stack, and may reuse it for one image after another.
#pragma once

#include "clients/capture/address_space.h"
#include "clients/capture/elf_headers.h"

#include <limits.h>

#define IMAGE_MAX_SEGMENTS 256

struct image {
	const struct capture_cpu *cpu;
	const struct mapping *first;
	struct range range; // from the first segment's address to the end of the last
	uint64_t bias;	    // from the file's addresses to the process's
	uint8_t raw_header[ELF_MAX_RECORD_SIZE];
	struct elf_header header;
	struct elf_segment segments[IMAGE_MAX_SEGMENTS];
	char path[PATH_MAX];
	bool deleted;
	uint8_t room[64 * KIB];
};

// Whether a loaded image starts at this mapping. An ELF file that is mapped as data is none.
bool image_read(struct image *image, const struct address_space *space,
		const struct mapping *first);

// For an image that is known to start there. Its `range` is not checked against the mappings.
bool image_read_headers(struct image *image, const struct address_space *space,
			const struct mapping *first);

// The version in its .note.package, or nothing. The bytes last until the image's next use.
struct bytes image_package_version(struct image *image, const struct address_space *space);

// The build id, or else Breakpad's hash of .text, for which the file is read; or else nothing.
// The bytes last until the image's next use.
struct bytes image_identify(struct image *image, const struct address_space *space);
