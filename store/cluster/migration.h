// Moves a data folder into a shared store, with every id and number as it was. The folder keeps all
// that it has. For a process of its own.
//
// Rows go a page at a time, each after its blobs and in one commit with a note of how far it has
// come. So a run that is interrupted is resumed by the next, and until one ends no node will start.
#pragma once

#include "store/store.h"

struct migration_summary {
	int64_t crashes, symbol_files;
	bool was_done, was_resumed;
	_Atomic uint64_t copied_files, copied_size;
	_Atomic uint64_t lost_files; // missing or damaged in the folder; each is logged
};

bool migration_run(const struct store_settings *settings, struct migration_summary *summary,
		   struct error *err);
