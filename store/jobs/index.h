// The folder of indexes. It is a cache: each index is built from all of its module's originals, and
// is named by their hash and the builder's version. Safe from any thread that may block.
#pragma once

#include "store/blobs/content.h"
#include "store/jobs/lanes.h"
#include "store/symbols.h"

#define INDEX_FOLDER "indexes"
#define INDEX_PATTERN "+([0-9a-f]).v+([0-9])" // the name of one, of any version

// At start: removes indexes of other versions, and gives modules that were set aside another try.
bool indexes_recover(struct store *store, struct error *err);

// Within the data folder.
struct index_place {
	char text[128];
};

struct index_place index_place(const char *files_hash);
struct path index_path(const struct store *store, const char *files_hash);
// A companion, which needs none, counts too.
bool index_is_usable(const struct store *store, const struct module *module);
// For a module that is no companion, and has not been set aside. If the index is missing or out of
// date, this sees that it is rebuilt, and gives OUTCOME_AGAIN.
enum outcome index_open(struct store *store, const struct module *module, struct content *index,
			struct error *err);
// For one that a worker could not open. Whoever wants it next has it rebuilt.
void index_discard_damaged(const struct store *store, const char *files_hash);
// Removes an index, unless it is the one that its module has now.
void index_retire(const struct store *store, const char *files_hash, const char *current_hash);
// Moves a finished index into the folder.
bool index_publish(struct store *store, const char *from, const char *files_hash,
		   struct error *err);

// A Breakpad file that was written from an index is a spare, named by the same hash. It goes when
// the index does, and at each start, so it needs neither a sync nor a version.
struct path index_sym_path(const struct store *store, const char *files_hash);
// Returns whether the file was moved.
bool index_keep_sym(const struct store *store, const char *from, const char *files_hash);

typedef void job_ending(struct db *db, const struct job *job);

// Rebuilds the index of the job's module, unless it is usable. `finish` shares the result's commit.
enum outcome index_rebuild(struct worker *worker, struct job *job, job_ending *finish,
			   struct error *err);
// The job that does no more than that.
job_function index_job;
