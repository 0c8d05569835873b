// All that a reporter says of a crash besides its stacks, from wherever it says it. Damage gives
// warnings. It belongs to its snapshot's thread, and its strings live in that arena.
#pragma once

#include "unwind/snapshot/json_text.h"
#include "unwind/snapshot/snapshot.h"

struct metadata {
	struct snapshot *snapshot;
	VECTOR(struct annotation) annotations; // the most binding first; a key may come again
	json_t *breadcrumbs;		       // an array, as they were sent
};

// The snapshot need not have been readable.
void metadata_read(struct metadata *metadata, struct snapshot *snapshot,
		   const struct crash_input *input);
void metadata_deinit(struct metadata *metadata);

// Empty if there is none of that name.
struct bytes metadata_file(const struct crash_input *input, const char *name);

// Adds an annotation, unless the value is null. Returns false once there is no room for more.
bool metadata_add(struct metadata *metadata, const char *key, const json_t *value);
