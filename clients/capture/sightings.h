// The addresses in generated code that a process's registers and stacks hold. The writer unwinds
// nothing, so it takes them all for frames, and a dump describes only the code that they are in.
// A zeroed set is empty, and belongs to one thread.
#pragma once

#include "clients/capture/address_space.h"
#include "unwind/probe/probe.h"

#define MAX_SIGHTINGS 4096

struct sightings {
	size_t count;
	uint64_t addresses[MAX_SIGHTINGS]; // sorted and distinct
	uint8_t chunk[16 * KIB];
};

// If not, there is nothing to look for.
bool has_generated_code(const struct address_space *space);

// Once the set is full, these add no more.
void sightings_add_registers(struct sightings *seen, const struct address_space *space,
			     const struct capture_registers *registers);
void sightings_add_stack(struct sightings *seen, const struct address_space *space,
			 struct range stack);

// The place of the first that lies in the code, or else `count`. A return address may be the end of
// its function, so that counts as inside.
size_t sightings_find(const struct sightings *seen, struct address_range code);

static inline bool sightings_fall_in(const struct sightings *seen, struct address_range code)
{
	return sightings_find(seen, code) < seen->count;
}
