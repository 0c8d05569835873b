// The files that a command's operands come to, among which are snapshots.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct backlog_entry {
	const char *path;
	bool is_named; // as an operand, and not found in a folder
};

struct backlog {
	VECTOR(struct backlog_entry) entries;
	bool has_folder;
	struct arena arena;
};

// Lists them in the order of visit_files, without the sidecars of snapshots. It complains of what
// it cannot read, and returns whether there was none. For the main thread only.
bool backlog_list(struct backlog *backlog, char *const *operands);
void backlog_deinit(struct backlog *backlog);

// A folder holds all sorts of things, and those of the wrong kind are passed over quietly. This
// speaks up for one that is named like a dump.
void backlog_pass_over(const struct backlog_entry *entry, const char *reason);
