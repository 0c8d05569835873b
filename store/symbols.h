// The catalog of symbol files. Files of one family make up a module, a module has one index, and a
// crash finds modules by their keys. Every function runs in its caller's transaction. Results live
// in the caller's arena.
#pragma once

#include "store/digest.h"
#include "store/store.h"

#define MAX_MODULE_FILES 64
#define MAX_CANDIDATES 16

// The numbers are stored.
enum content_bit {
	HAS_UNWIND_TABLES = 1,
	HAS_NAMES = 2,
	HAS_LINES = 4,
	HAS_INLINES = 8,
};

struct symbol_file {
	int64_t number; // 0 until it is held
	const char *name, *sha256, *blob_key;
	uint64_t size;
	const char *form;		       // "elf", "breakpad", "dwz", "dwo" or "dwp"
	const char *code_id, *debug_id, *arch; // each may be NULL, like the next two
	const char *upstream, *converted_from;
	unsigned contents;
};

// What a worker has just read in a file, beyond what `struct symbol_file` holds. Lists are as
// store/string_pack.h has them.
struct description {
	const char *family; // may be NULL
	bool is_companion;
	struct bytes keys, needs, offers;
};

struct module {
	int64_t number; // 0 if there is none
	const char *id;
	bool is_companion; // and so has no index
	struct symbol_file files[MAX_MODULE_FILES];
	size_t file_count;
	struct symbol_file *linked; // see store/symbol_links.h
	size_t linked_count;
	uint32_t dwp_share; // the fewest of its units that a linked .dwp has; 0 if there is none

	// Of its index.
	const char *files_hash;
	int64_t index_version;
	int64_t changes; // to its files or those that it links to, which the index has yet to
			 // follow
	unsigned contents;
	struct bytes warnings;
	const char *error; // why it has none, or NULL
};

// The columns that symbol_file_from takes, for a query that calls the table `f`.
#define SYMBOL_FILE_COLUMNS                                                                      \
	"f.number, f.name, f.sha256, f.blob_key, f.size, f.form, f.code_id, f.debug_id, f.arch," \
	" f.upstream, f.converted_from,"                                                         \
	" f.has_unwind_tables + 2 * f.has_names + 4 * f.has_lines + 8 * f.has_inlines"
#define SYMBOL_FILE_COLUMN_COUNT 12

struct symbol_file symbol_file_from(const struct rows *row, struct arena *arena);
// Returns its number.
int64_t symbol_file_add(struct db *db, int64_t module, const struct symbol_file *file,
			const char *blob_key);
bool symbol_file_exists(struct db *db, int64_t number);
// If it was its module's last, this deletes that too, and returns the hash that names its index.
const char *symbol_file_delete(struct db *db, const struct symbol_file *file, struct arena *arena);
// Notes the SHA-256 of what it was converted from.
void symbol_file_set_source(struct db *db, int64_t number, const char *sha256);
// The hashes of the file with this one, or of those that were converted from it, as a pack.
struct bytes symbol_files_from(struct db *db, const char *sha256, struct arena *arena);
// Renews what is known of a file, unless it has been deleted. Keys are only ever added, since the
// other names that it was uploaded under are kept nowhere else.
void symbol_file_describe(struct db *db, const struct symbol_file *file,
			  const struct description *description);

// The modules that hold this file and that have this id, or 0.
int64_t module_of_file(struct db *db, const char *sha256);
int64_t module_number(struct db *db, const char *id);
// Leaves out the linked files: see links_follow.
void module_read(struct db *db, int64_t number, struct arena *arena, struct module *module);
// Whether nothing happened to a module's files, or those that it links to, between two readings.
bool module_is_unchanged(const struct module *before, const struct module *after);
// Records that the module's index is current, and returns its number.
int64_t module_save(struct db *db, const struct module *module);
// Returns whether the key is new.
bool module_add_key(struct db *db, int64_t module, const char *key);
// Makes crashes wait for a new index, and queues the job that builds it.
void module_outdate(struct db *db, int64_t module);
// Leaves the module out of answers until it is saved again.
void module_set_aside(struct db *db, int64_t module, const char *reason);
// Queues an index job for each module that has been set aside.
void modules_retry(struct db *db);

// What is held under a key, newest first.
struct answer {
	struct candidate {
		int64_t module;
		char files_hash[2 * DIGEST_SIZE + 1];
		bool is_outdated;
	} candidates[MAX_CANDIDATES];
	size_t count;
	int64_t hash; // differs when the candidates or their indexes' versions do; 0 for none
};

// A report that says "a file of this name is of another build" rests on the key "any-name:NAME".
// Its hash tells only whether there is such a file, or every new build would outdate the reports.
#define ANY_PREFIX "any-"
#define ANY_WITH_LINES_PREFIX ANY_PREFIX "with-lines-"

void symbols_answer(struct db *db, struct bytes key, struct answer *answer);
// One of its files, to tell its ids by.
struct symbol_file module_sample(struct db *db, int64_t module, struct arena *arena);
