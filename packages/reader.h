// One layer of a package, read by libarchive, which is loaded on first use. Only the one format
// that was recognised is switched on, so that no other layer can be undone out of sight, no path
// be opened and no program be run. A reader belongs to one thread, whose locale should be UTF-8.
#pragma once

#include "base/container.h"
#include "base/stream.h"

struct reader;

struct reader_entry {
	const char *path;
	bool is_file; // and not a folder, a link or a device
	bool is_encrypted;
	bool has_size;
	uint64_t size;		 // as claimed
	struct stream *contents; // valid, like the path, until the next entry
};

enum reader_step {
	READER_ENTRY,
	READER_END,
	READER_SKIPPED, // over damage, after which there may be more
	READER_FAILED,
};

// Loads libarchive now.
void reader_preload(void);

// Borrows `input`, or `whole` for a container that needs seeking. One that has no members gives a
// single entry. This fails only for the machine's own trouble.
struct reader *reader_open(enum container container, struct stream *input, struct bytes whole,
			   struct error *err);
void reader_close(struct reader *reader);

enum reader_step reader_next(struct reader *reader, struct reader_entry *entry,
			     struct error *damage);
