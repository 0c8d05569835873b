// One pass of a module's originals through a worker, into the folder of indexes. It changes nothing
// in the catalog.
#pragma once

#include "store/blobs/spool.h"
#include "store/jobs/worker.h"
#include "store/symbols.h"

// Sets what `struct module` says of the index, with strings in the arena. `fresh`, unless it is
// NULL, stands in for the blob of the file that has its hash. A linked file that has been lost, or
// that no worker survives, costs only itself; a lost file of the module's own gives ERR_NOT_FOUND.
enum outcome index_from_originals(struct worker *worker, struct module *module,
				  const struct spool *fresh, struct arena *arena,
				  struct error *err);
