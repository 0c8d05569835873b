// Chooses, from the lists in which a process registers generated code, the entries that describe
// what was sighted, and the memory that it takes to read those again. No state.
#pragma once

#include "clients/capture/memory_list.h"
#include "clients/capture/sightings.h"

// Returns the list of the entries, which is empty if there are none.
struct md_location registrations_write(struct output *out, struct memory_list *memory,
				       const struct address_space *space,
				       const struct sightings *seen);
