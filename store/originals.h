// A crash's files as they were sent. Safe from any thread that may block. A crash that is not held
// fails with ERR_NOT_FOUND.
#pragma once

#include "store/blobs/content.h"
#include "store/store.h"

// Opens an attachment, or with a NULL name the snapshot. The caller releases `content`, even after
// a failure.
bool crash_open_file(struct store *store, const char *id, const char *name, struct content *content,
		     struct error *err);

#define MAX_ORIGINAL_ATTACHMENTS 64

// What processing a crash starts from.
struct original {
	struct content snapshot;
	struct original_attachment {
		const char *name;
		struct content content;
	} attachments[MAX_ORIGINAL_ATTACHMENTS]; // only those that processing reads
	size_t attachment_count;
	struct bytes annotations, warnings; // see store/string_pack.h
	const char *pinned_product;	    // may be NULL
	int64_t received;
};

// The caller closes it, even after a failure. Its strings live in the arena.
bool original_open(struct store *store, int64_t number, bool (*is_read)(const char *attachment),
		   struct arena *arena, struct original *original, struct error *err);
void original_close(struct original *original);
