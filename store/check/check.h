// Verifies a data folder, and mends what can be worked out again from its originals. It deletes no
// original, and sends nothing to anyone. A shared store it only verifies. For a process of its
// own.
#pragma once

#include "store/store.h"

enum verdict {
	VERDICT_NOTE, // nothing is wrong
	VERDICT_MENDED,
	VERDICT_MENDABLE,
	VERDICT_LOST,
	VERDICT_COUNT,
};

struct finding {
	enum verdict verdict;
	const char *part; // "catalog", "originals", "counts", "search", "reports" or "indexes"
	const char *text; // may quote a stranger
};

struct check {
	// If it only looks, a server may be running, and the folder may be a backup.
	bool mends;
	void (*tell)(void *context, const struct finding *finding);
	void *context;

	int64_t crashes, symbol_files, reports, indexes; // that it has read
	int64_t findings[VERDICT_COUNT];
};

// Fails if it could not finish, which a damaged catalog does not count as.
bool check_run(struct check *check, const struct store_settings *settings, struct error *err);
