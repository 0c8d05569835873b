// A command that prints one of the server's lists for a QUERY: as a table, or as the server's own
// items. For the main thread only.
#pragma once

#include "clients/cli/cells.h"
#include "clients/cli/query.h"

#define DEFAULT_ROWS "30"

struct listing {
	struct remote remote;
	const char *limit_option;
	uint64_t limit;

	struct table table;
	void (*add_row)(struct table *table, const json_t *item);

	intmax_t shown;
	json_t *first_page; // for its totals
};

// clang-format off
#define LISTING_OPTIONS(listing) \
	{ "limit", "N", "how many to list, or all (default " DEFAULT_ROWS "; with --json, all)", \
	  .text = &(listing)->limit_option }, \
	REMOTE_OPTIONS(&(listing)->remote)
// clang-format on

// Parses the command line, whose operands are the query. It exits if that makes no sense.
void listing_init(struct listing *listing, struct usage usage, int argc, char **argv);
// Releases it, and returns the exit status.
int listing_finish(struct listing *listing, bool ok);

// Fetches and prints. `parameters` is "&NAME=VALUE"s, or empty.
bool listing_print(struct listing *listing, const char *route, const char *parameters);
// Ends a table with "2 of 5 groups", and then what follows the count. `ending` makes the noun
// plural.
void listing_print_total(const struct listing *listing, const char *noun, const char *ending,
			 const char *rest);

// The value of --limit: a number, or "all". It exits as usage_fail does for a mistake.
uint64_t read_limit(const struct usage *usage, const char *text);
// Says that no crash matches the query, as it was understood.
void complain_of_no_match(const struct remote *remote);
