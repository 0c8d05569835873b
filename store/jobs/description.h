// Asks a worker what a symbol file is and offers.
#pragma once

#include "store/jobs/worker.h"
#include "store/symbols.h"

// Fills in the ids, CPU, offers and keys of a file that has its name. They live in the arena.
enum outcome describe_file(struct worker *worker, int fd, struct arena *arena,
			   struct symbol_file *file, struct error *err);
