// Asks a worker what a symbol file is and offers.
#pragma once

#include "store/jobs/worker.h"
#include "store/symbols.h"

// Fills in the form, ids, CPU and contents of a file that has its name. The results live in the
// arena.
enum outcome describe_file(struct worker *worker, int fd, struct arena *arena,
			   struct symbol_file *file, struct description *description,
			   struct error *err);
