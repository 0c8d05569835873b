// All the files of one module: its family, and whatever they link to. Beside those that were given,
// this machine's are sought where gdb would seek them. For one thread at a time.
#pragma once

#include "clients/cli/shelf.h"

struct gathering {
	struct shelf *shelf;
	file_list files;
	struct interner stamps; // of those, so that each is listed once
	struct interner links;	// whose given offerers have been taken
	file_list dwps;		// those that lie beside the family
	bool has_sought_dwps;
};

// `binary` may be NULL, and is taken only if it is of the root's family. Release it either way.
bool gather(struct gathering *out, struct shelf *shelf, struct local_file *root,
	    struct local_file *binary);
void gathering_deinit(struct gathering *gathering);

// The file that this machine keeps under a build id, or NULL.
struct local_file *machine_debug_file(struct shelf *shelf, const char *build_id);
