#include "store/search/clause_sets.h"

#include "store/groups.h"
#include "store/search/entries.h"
#include "store/search/ids.h"
#include "store/search/pattern.h"
#include "store/search/postings.h"
#include "store/versions.h"
#include "unwind/include/unspool.h"

#include <stdlib.h>

#define MIN_BARE_PREFIX 6 // of an id in free text; fewer digits are in too many ids

struct lookup {
	struct db *db;
	struct query *query;
	const struct clause *clause;
	struct clause_sets *sets;
	struct buffer folded;
};

void clause_sets_deinit(struct clause_sets *sets)
{
	bitset_deinit(&sets->crashes);
	bitset_deinit(&sets->shapes);
	bitset_deinit(&sets->releases);
	bitset_deinit(&sets->groups);
}

static struct bytes fold(struct lookup *l, struct bytes text)
{
	l->folded.size = 0;
	append_folded(&l->folded, text);
	return buffer_bytes(&l->folded);
}

static struct bytes between(struct lookup *l, const char *before, struct bytes text,
			    const char *after)
{
	return bytes_of_string(arena_printf(l->query->arena, "%s%.*s%s", before, (int)text.size,
					    text.size ? (const char *)text.data : "", after));
}

static struct bytes anywhere_inside(struct lookup *l, struct bytes pattern)
{
	return between(l, "\xff", pattern, "\xff");
}

// With no key, under every key.
static void find_values(struct lookup *l, const char *key, struct bytes pattern)
{
	struct spellings spellings = spellings_of(pattern);
	for (size_t i = 0; i <= spellings.count; i++) {
		struct bytes sought = i ? bytes_of_string(spellings.texts[i - 1]) : pattern;
		if (key)
			postings_find(l->db, TERM_WORD, bytes_of_string(key), sought,
				      &l->sets->crashes);
		else
			postings_find_anywhere(l->db, TERM_WORD, sought, &l->sets->crashes);
	}
	if (key)
		postings_find(l->db, TERM_PROSE, bytes_of_string(key), pattern, &l->sets->crashes);
	else
		postings_find_anywhere(l->db, TERM_PROSE, anywhere_inside(l, pattern),
				       &l->sets->crashes);
}

static void find_trait(struct lookup *l, const char *key, struct bytes pattern)
{
	postings_find(l->db, TERM_TRAIT, bytes_of_string(key), pattern, &l->sets->shapes);
}

// A name that was pasted from a backtrace has its parameters and template arguments.
static struct bytes plain_name(struct lookup *l)
{
	struct buffer plain = { 0 };
	unspool_plain_name(&plain, l->clause->value);
	struct bytes folded = between(l, "", fold(l, buffer_bytes(&plain)), "");
	l->folded.failed |= plain.failed;
	buffer_deinit(&plain);
	return folded;
}

static void find_pasted_function(struct lookup *l)
{
	struct bytes plain = plain_name(l);
	if (plain.size > 0 && !bytes_equal(plain, l->clause->pattern) && pattern_is_exact(plain))
		find_trait(l, "function", plain);
}

static void find_named_trait(struct lookup *l)
{
	const char *key = l->clause->key;
	struct bytes pattern = l->clause->pattern;
	find_trait(l, key, pattern);
	if (strcmp(key, "function") == 0)
		find_pasted_function(l);
	if (strcmp(key, "signal") == 0)
		find_trait(l, key, between(l, "sig", pattern, ""));
	if (strcmp(key, "module") == 0) // "libc" and "libc.so" find libc.so.6
		find_trait(l, key, between(l, "", pattern, ".\xff"));
	if (strcmp(key, "os") == 0) // "windows" finds Windows NT
		find_trait(l, key, between(l, "", pattern, " \xff"));
	if (strcmp(key, "state") == 0 && pattern_matches(pattern, bytes_of_string("queued")))
		bitset_add(&l->sets->shapes, 0);
}

static bool version_passes(struct lookup *l, const struct rows *row)
{
	const char *version = column_text(row, 2) ?: "";
	int order = versions_compare(l->db, column_text(row, 1) ?: "", version,
				     (const char *)l->clause->value.data);
	return *version && l->clause->orderings & ORDER_LESS << (COMPARE(order, 0) + 1);
}

static void find_releases(struct lookup *l, bool by_product, bool by_version)
{
	struct bytes pattern = l->clause->pattern;
	for (struct rows rows = db_query(l->db, "SELECT number, product, version FROM releases");
	     rows_next(&rows);) {
		bool matches = l->clause->orderings && version_passes(l, &rows);
		for (int column = 2 - by_product; column <= 1 + by_version; column++) {
			struct bytes text = fold(l, column_bytes(&rows, column));
			// `version:*` asks for those that have one.
			matches |= !l->clause->orderings && (text.size > 0) == (pattern.size > 0) &&
				   pattern_matches(pattern, text);
		}
		if (matches)
			bitset_add(&l->sets->releases, (uint64_t)column_int(&rows, 0));
	}
}

static bool signature_matches(struct bytes pattern, struct bytes signature)
{
	bool matches = pattern_matches(pattern, signature);
	while (!matches && signature.size > 0) {
		const uint8_t *bar = memmem(signature.data, signature.size, " | ", 3);
		size_t size = bar ? (size_t)(bar - signature.data) : signature.size;
		matches = pattern_matches_tail(pattern, bytes_clip(signature, 0, size), ":");
		signature = bytes_from(signature, size + 3);
	}
	return matches;
}

// The rows are of a group's number and a text.
static void find_groups(struct lookup *l, struct rows rows, struct bytes pattern,
			bool (*matches)(struct bytes pattern, struct bytes text))
{
	while (rows_next(&rows))
		if (matches(pattern, fold(l, column_bytes(&rows, 1))))
			bitset_add(&l->sets->groups, (uint64_t)column_int(&rows, 0));
}

static void find_signatures(struct lookup *l, struct bytes pattern,
			    bool (*matches)(struct bytes pattern, struct bytes text))
{
	find_groups(l, db_query(l->db, "SELECT number, signature FROM crash_groups"), pattern,
		    matches);
}

// A merged group is in the state of the one that it was merged into.
#define FROM_GROUPS_AND_HEADS                                                                   \
	" FROM crash_groups g JOIN crash_groups head ON head.number = coalesce(g.merged_into, " \
	"g.number)"

static void find_by_triage(struct lookup *l)
{
	struct bytes pattern = l->clause->pattern;
	find_groups(
		l,
		l->clause->field->kind == FIELD_ASSIGNEE
			? db_query(l->db, "SELECT g.number, head.assignee" FROM_GROUPS_AND_HEADS
					  " WHERE head.assignee IS NOT NULL")
			: db_query(l->db,
				   "SELECT g.number, head.status" FROM_GROUPS_AND_HEADS
				   " UNION ALL SELECT g.number, 'regressed'" FROM_GROUPS_AND_HEADS
				   " WHERE head.regressed IS NOT NULL"),
		pattern, pattern_matches);
}

static void find_group(struct lookup *l)
{
	struct group group = { 0 };
	group_read(l->db, strtoll((const char *)l->clause->pattern.data, NULL, 10), l->query->arena,
		   &group);
	struct rows rows = db_query(
		l->db, "SELECT number FROM crash_groups WHERE number = $1 OR merged_into = $1",
		sql_int(group.number));
	while (rows_next(&rows))
		bitset_add(&l->sets->groups, (uint64_t)column_int(&rows, 0));
}

static struct bytes with_key(struct lookup *l, struct bytes pattern)
{
	return between(l, arena_printf(l->query->arena, "%s:", l->clause->key), pattern, "");
}

// The name may be no field at all, but the start of something like AA:BB:CC.
static void find_under_unknown_key(struct lookup *l)
{
	const struct clause *clause = l->clause;
	if (!clause->is_surely_a_key)
		find_values(l, NULL, with_key(l, clause->pattern));
	if (l->sets->crashes.words)
		return;
	const char *advice = NULL;
	struct rows rows = db_query(l->db, "SELECT name FROM annotation_keys");
	while (rows_next(&rows)) {
		fold(l, column_bytes(&rows, 0));
		const char *name = buffer_string(&l->folded), *dot = strrchr(name, '.');
		if (strcmp(name, clause->key) == 0)
			return; // its crashes are gone
		if (names_are_close(clause->key, name) ||
		    (dot && strcmp(dot + 1, clause->key) == 0))
			advice = arena_printf(l->query->arena, "; did you mean %s?", name);
	}
	struct error err;
	for (const struct search_field *field = search_fields; field->name; field++) {
		if (clause->is_surely_a_key || !names_are_close(clause->key, field->name))
			continue;
		query_fail(l->query, clause, &err, "there is no such field; did you mean %s?",
			   field->name);
		db_fail(l->db, &err);
		return;
	}
	l->query->is_doubtful |= clause->is_negated; // then it matches every crash
	l->query->warning = arena_printf(l->query->arena, "no crash has the field '%s'%s",
					 clause->key, advice ?: "");
}

static void find_annotation(struct lookup *l)
{
	const struct clause *clause = l->clause;
	struct bytes pattern = clause->field == search_field_named("message")
				       ? anywhere_inside(l, clause->pattern)
				       : clause->pattern;
	find_values(l, clause->key, pattern);
	find_values(l, OTHER_KEY, with_key(l, pattern));
	if (!clause->field->name && !l->sets->crashes.words &&
	    !postings_have_key(l->db, bytes_of_string(clause->key)))
		find_under_unknown_key(l);
}

static void find_id(struct lookup *l, size_t min_digits)
{
	ids_find(l->db, l->clause->pattern, min_digits, &l->sets->crashes);
}

static void find_text(struct lookup *l)
{
	static const char *const searched_inside[] = { "function", "module", "reason",
						       "diagnosis" };
	struct bytes pattern = l->clause->pattern, inside = anywhere_inside(l, pattern);
	if (pattern.size == 1 && *pattern.data == WILDCARD) {
		l->sets->period = ALL_TIME;
		return;
	}
	find_id(l, MIN_BARE_PREFIX);
	find_values(l, NULL, pattern);
	find_releases(l, true, true);
	find_signatures(l, inside, pattern_matches);
	for (size_t i = 0; i < COUNT_OF(searched_inside); i++)
		find_trait(l, searched_inside[i], inside);
	find_pasted_function(l);
	find_trait(l, "os", pattern);
	find_trait(l, "arch", pattern);
}

void clause_sets_fill(struct clause_sets *sets, struct db *db, struct query *query,
		      const struct clause *clause)
{
	struct lookup l = { db, query, clause, sets, { 0 } };
	enum field_kind kind = clause->field->kind;
	sets->period = clause->period;
	sets->needs_report = kind == FIELD_TEXT || kind == FIELD_ANNOTATION ||
			     kind == FIELD_TRAIT || kind == FIELD_ID;
	if (kind == FIELD_TEXT)
		find_text(&l);
	else if (kind == FIELD_ANNOTATION)
		find_annotation(&l);
	else if (kind == FIELD_TRAIT)
		find_named_trait(&l);
	else if (kind == FIELD_ID)
		find_id(&l, 1);
	else if (kind == FIELD_PRODUCT || kind == FIELD_VERSION)
		find_releases(&l, kind == FIELD_PRODUCT, kind == FIELD_VERSION);
	else if (kind == FIELD_SIGNATURE)
		find_signatures(&l, clause->pattern, signature_matches);
	else if (kind == FIELD_STATUS || kind == FIELD_ASSIGNEE)
		find_by_triage(&l);
	else if (kind == FIELD_GROUP)
		find_group(&l);
	if (l.folded.failed || query->arena->failed || sets->crashes.failed ||
	    sets->shapes.failed || sets->releases.failed || sets->groups.failed)
		db_fail_for_memory(db);
	buffer_deinit(&l.folded);
}
