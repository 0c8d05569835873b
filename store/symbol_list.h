// Symbol files as people see them: with their labels, and what their module's index came to.
// Functions that take a `db` run in their caller's transaction. Results live in the caller's arena.
#pragma once

#include "store/symbols.h"

// As given with an upload, where either may be NULL. As a filter, NULL stands for any.
struct label {
	const char *product, *version;
};

struct listed_file {
	struct symbol_file file;
	struct bytes labels; // product, version, product, version...; see store/string_pack.h
	bool is_companion;
	bool serves_others; // another module links to it
	bool is_pinned;	    // this and the next are its module's: see store/symbol_use.h
	int64_t last_used;
	bool can_expire; // the server has been told to expire symbols
	// Of its module's index.
	unsigned contents;
	struct bytes warnings;
	struct symbol_file namesake; // if that has no lines, a file of another build that has
};

// Every upload brings one, even if it is empty, so this also counts as a use.
void label_add(struct db *db, int64_t file, struct label label);
// Takes off the labels that match. Returns whether the file has any left.
bool label_remove(struct db *db, int64_t file, struct label label);
// Returns false if there is no such file.
bool listed_file_read(struct db *db, int64_t number, struct arena *arena, struct listed_file *out);

// A file matches if it matches in every way that is not NULL.
struct symbol_filter {
	const char *id; // its SHA-256, code id or debug id, in either case
	struct label label;
	const char *name_part; // plain text, in which A to Z match in either case
};

// The numbers of the files that match and of their modules, the latest first.
struct rows symbols_matching(struct db *db, const struct symbol_filter *filter);

bool symbols_list(struct store *store, const struct symbol_filter *filter, struct page *page,
		  struct arena *arena, struct listed_file **files, struct error *err);
