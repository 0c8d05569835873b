// The query language, which docs/search.md describes: from text to clauses. It needs no catalog. A
// query lives in the arena that it was parsed into, and belongs to one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "store/search/fields.h"

#define MAX_QUERY_SIZE 4096
#define MAX_CLAUSES 32

// Unix seconds, from `since` up to but not including `until`.
struct period {
	int64_t since, until;
};

#define ALL_TIME ((struct period){ 0, INT64_MAX })

struct clause {
	const struct search_field *field;
	const char *key;      // of an annotation, folded
	struct bytes pattern; // see store/search/pattern.h
	struct bytes value;   // the same, before it was folded
	struct period period;
	unsigned orderings; // for a comparison, those that pass; or 0
	bool is_negated;
	bool is_alternative;  // it follows an OR
	bool is_surely_a_key; // no slip of the finger: "annotation." came first, or it was checked
	size_t start, end;    // in the text
};

enum ordering {
	ORDER_LESS = 1,
	ORDER_EQUAL = 2,
	ORDER_GREATER = 4,
};

// A zeroed query matches everything.
struct query {
	const char *text;
	struct clause *clauses;
	size_t count;
	struct arena *arena;
	int64_t now;	     // Unix seconds, as "since:7d" saw it
	const char *warning; // why a search may have found less than was meant; NULL if it has not
	const char *doubt;   // why nothing should be erased by it; or NULL
	size_t mistake_start, mistake_length; // in characters, once query_fail has pointed at one
};

// A mistake fails with ERR_INVALID, and its message points at it.
bool query_parse(const char *text, struct arena *arena, struct query *query, struct error *err);
// Fails like that, at a clause. Returns false.
bool query_fail(struct query *query, const struct clause *clause, struct error *err,
		const char *format, ...) PRINTF_LIKE(4, 5);
// "*" and "id:*" do, before any negation.
bool clause_matches_all(const struct clause *clause);
// The text without any value that could name a person or a crash, for records that outlast them.
const char *query_redacted(const struct query *query);
