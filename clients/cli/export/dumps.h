// A crash's own files, saved as clients/cli/sidecars.h expects to find them. For a pipeline's
// workers.
#pragma once

#include "clients/cli/remote.h"

struct saving {
	struct remote *remote;
	unsigned worker;
	const char *folder;
	const char *id; // a UUID
	const json_t *report;
	struct remote_reply *reply; // of the last download
	struct error *err;

	char *path;	// of the snapshot; the caller frees it
	bool was_there; // from an earlier run, so it was not fetched again
};

// Each file appears whole or not at all.
bool save_dump(struct saving *saving);
