// The templates that turn a frame's file and line into a link to a repository. The server only
// keeps them: see docs/web.md. Safe from any thread that may block.
#pragma once

#include "store/store.h"

#define MAX_SOURCE_LINKS 100

struct source_link {
	const char *product; // NULL for any
	const char *prefix, *url;
};

// In order of preference.
struct source_links {
	struct source_link items[MAX_SOURCE_LINKS];
	size_t count;
};

// The strings live in the arena.
bool source_links_read(struct store *store, struct arena *arena, struct source_links *links,
		       struct error *err);
// `actor` is as in store/history.h.
bool source_links_replace(struct store *store, const char *actor, struct source_links *links,
			  struct error *err);
