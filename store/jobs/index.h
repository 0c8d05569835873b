// The folder of indexes. It is a cache: each index is built from all of its module's originals, and
// is named by their hash and the builder's version. Where there is a bucket, an index is built once
// and kept there, and each node copies those that it needs. Safe from any thread that may block.
#pragma once

#include "store/blobs/spool.h"
#include "store/jobs/lanes.h"
#include "store/symbols.h"

extern const int index_version; // of those that this build makes

// At start: removes indexes of other versions, and gives modules that were set aside another try.
bool indexes_recover(struct store *store, struct error *err);

// Within the data folder.
struct index_place {
	char text[128];
};

struct index_place index_place(const char *files_hash);
struct path index_path(const struct store *store, const char *files_hash);
// Whether the module's index, if that is there, is the one that it should have.
bool index_is_current(const struct module *module);
// Whether it is there too, for every node. A companion, which needs none, counts as well.
bool index_is_usable(const struct store *store, const struct module *module);
// Fails with ERR_NOT_FOUND if it has to be built. A download is not counted in the worker's time.
bool index_open_file(struct worker *worker, const char *files_hash, int *fd, struct error *err);
// For a module that is no companion, and has not been set aside. If the index is missing or out of
// date, this sees that it is rebuilt, and gives OUTCOME_AGAIN.
enum outcome index_open(struct worker *worker, const struct module *module, int *fd,
			struct error *err);
// For one that a worker could not open. Whoever wants it next has it rebuilt.
void index_discard_damaged(const struct store *store, const char *files_hash);
// Removes an index, unless it is the one that its module has now.
void index_retire(const struct store *store, const char *files_hash, const char *current_hash);
// Removes from the bucket the one that an older build made for it.
void index_retire_older(const struct store *store, const struct module *module);
// Moves a finished index into the folder.
bool index_publish(struct store *store, struct spool *output, const char *files_hash,
		   struct error *err);

// A Breakpad file that was written from an index is a spare, named by the same hash. It goes when
// the index does, and at each start, so it needs neither a sync nor a version.
struct path index_sym_path(const struct store *store, const char *files_hash);
// Returns whether the file was moved.
bool index_keep_sym(struct store *store, const char *from, uint64_t size, const char *files_hash);
