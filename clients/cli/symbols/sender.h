// Gets symbol files to the server one at a time, and keeps its answers. For the main thread only.
#pragma once

#include "base/interner.h"
#include "clients/cli/symbols/symbols.h"

struct sender {
	struct remote *remote;
	const char *label;  // as in `struct upload_options`
	size_t done, total; // operands and the files beneath them, for the line of progress

	json_t *files;	      // an array of the server's items, with `path` and `already_held`
	size_t settled;	      // where the last new one is: those before it may have gained since
	struct interner seen; // hashes and names
};

// These complain if they fail. The first asks before it sends; the second is for a pipe.
bool send_bytes(struct sender *sender, const char *path, const char *name, struct bytes file);
bool send_stream(struct sender *sender, const char *path);
// Brings what an item says of its module up to date.
bool refresh_file(struct sender *sender, json_t *file);

void show_step(const struct sender *sender, const char *doing, const char *path);
