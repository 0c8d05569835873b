// The one file that unpacking writes to. For one thread.
#pragma once

#include "base/stream.h"

struct bundle {
	int fd; // borrowed
	uint64_t size;
};

// A run of the bundle, mapped until it is kept or dropped.
struct parcel {
	uint64_t offset;
	struct bytes contents;
	struct bytes mapping;
};

// Appends a stream, to its end or its failure, and fails only if that cannot be written. Zeros
// take no room.
bool bundle_append(struct bundle *bundle, struct stream *stream, struct parcel *parcel,
		   struct error *err);
void bundle_keep(struct parcel *parcel);
// Gives the room back, even if more has been appended since.
bool bundle_drop(struct bundle *bundle, struct parcel *parcel, struct error *err);
