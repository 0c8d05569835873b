// The catalog of symbol files. Files with one id make up a module, a module has one index, and a
// crash finds modules by their keys. Functions that take a `db` run in their caller's transaction.
// Results live in the caller's arena.
#pragma once

#include "store/digest.h"
#include "store/store.h"

#define MAX_MODULE_FILES 64
#define MAX_FILE_KEYS 16
#define MAX_CANDIDATES 16

struct symbol_file {
	const char *name, *sha256, *blob_key;
	const char *code_id, *debug_id, *arch; // each may be NULL
	uint64_t size;
	bool has_unwind_tables, has_names, has_lines;
	struct bytes warnings;		 // its module's; see store/string_pack.h
	const char *keys[MAX_FILE_KEYS]; // known only when it has just been described
	size_t key_count;
};

struct module {
	int64_t number; // 0 if there is none
	const char *id, *files_hash;
	int64_t index_version;
	const char *error; // why it has no index, or NULL
	struct symbol_file files[MAX_MODULE_FILES];
	size_t file_count;
};

int64_t module_number(struct db *db, const char *id);
void module_read(struct db *db, int64_t number, struct arena *arena, struct module *module);
// Whether two readings of a module show the same files.
bool module_is_unchanged(const struct module *before, const struct module *after);
// Records that the module has an index of these files, and returns its number.
int64_t module_save(struct db *db, const char *id, const char *files_hash, int64_t index_version,
		    struct bytes warnings);
// Adds the file, or renews the description of one that is held. Keys are only ever added, since the
// other names that it was uploaded under are kept nowhere else.
void module_save_file(struct db *db, int64_t module, const struct symbol_file *file,
		      const char *blob_key);
void module_add_key(struct db *db, int64_t module, const char *key);
// Leaves the module out of answers until it is saved again.
void module_set_aside(struct db *db, int64_t module, const char *reason);
// Queues an index job for each module that has been set aside.
void modules_retry(struct db *db);

// What is held under a key, newest first.
struct answer {
	struct candidate {
		int64_t module;
		char files_hash[2 * DIGEST_SIZE + 1];
	} candidates[MAX_CANDIDATES];
	size_t count;
	int64_t hash; // differs when the candidates or their indexes' versions do; 0 for none
};

void symbols_answer(struct db *db, struct bytes key, struct answer *answer);

bool symbols_list(struct store *store, struct page *page, struct arena *arena,
		  struct symbol_file **files, struct error *err);
