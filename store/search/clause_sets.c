#include "store/search/clause_sets.h"

#include "base/trim.h"
#include "store/groups.h"
#include "store/search/entries.h"
#include "store/search/ids.h"
#include "store/search/pattern.h"
#include "store/search/postings.h"
#include "store/search/slips.h"
#include "store/versions.h"
#include "unwind/include/engine.h"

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
		postings_find_anywhere(l->db, TERM_PROSE,
				       pattern_is_exact(pattern) ? pattern
								 : anywhere_inside(l, pattern),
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

// A name that a product has never had, perhaps a mistyped one, has no place in its order. Nor has a
// crash whose version is not known.
static void find_by_order(struct lookup *l)
{
	const char *bound = (const char *)l->clause->value.data, *product = NULL;
	bool has_place = false, has_any_place = false;
	struct rows rows = db_query(l->db,
				    "SELECT number, product, version FROM releases"
				    " WHERE version NOT IN ('', $1) ORDER BY product",
				    sql_text(OTHER_NAME));
	while (rows_next(&rows)) {
		if (!product || !bytes_equal(bytes_of_string(product), column_bytes(&rows, 1))) {
			product = arena_string(l->query->arena, column_bytes(&rows, 1));
			has_place = !version_awaits_sighting(l->db, product, bound);
			has_any_place |= has_place;
		}
		if (!has_place)
			continue;
		int order = versions_compare(l->db, product, column_text(&rows, 2), bound);
		if (l->clause->orderings & ORDER_LESS << (COMPARE(order, 0) + 1))
			bitset_add(&l->sets->releases, (uint64_t)column_int(&rows, 0));
	}
	if (product && !has_any_place)
		slips_warn(l->query, l->clause,
			   arena_printf(l->query->arena,
					"no crash has the version '%s', and as it is no number, "
					"none is known to be earlier or later",
					bound));
}

static void find_releases(struct lookup *l, bool by_product, bool by_version)
{
	struct bytes pattern = bytes_trim(l->clause->pattern);
	for (struct rows rows = db_query(l->db, "SELECT number, product, version FROM releases");
	     rows_next(&rows);) {
		for (int column = 2 - by_product; column <= 1 + by_version; column++) {
			struct bytes text = fold(l, bytes_trim(column_bytes(&rows, column)));
			// `version:*` asks for those that have one.
			if ((text.size > 0) == (pattern.size > 0) && pattern_matches(pattern, text))
				bitset_add(&l->sets->releases, (uint64_t)column_int(&rows, 0));
		}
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

// A merged group is in the state of the one that it was merged into.
#define FROM_GROUPS_AND_HEADS                                                                   \
	" FROM crash_groups g JOIN crash_groups head ON head.number = coalesce(g.merged_into, " \
	"g.number)"

// A merged group is listed and counted under its head's signature, so that finds it too.
static void find_signatures(struct lookup *l, struct bytes pattern,
			    bool (*matches)(struct bytes pattern, struct bytes text))
{
	find_groups(l,
		    db_query(l->db,
			     "SELECT number, signature FROM crash_groups"
			     " UNION ALL SELECT g.number, head.signature" FROM_GROUPS_AND_HEADS
			     " WHERE g.merged_into IS NOT NULL"),
		    pattern, matches);
}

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

// The name may be no field at all, but the start of something like AA:BB:CC or C:\ID.dmp.
static void find_under_unknown_key(struct lookup *l)
{
	const struct clause *clause = l->clause;
	bool is_address = strcmp(clause->key, "mailto") == 0 && pattern_is_exact(clause->pattern);
	struct bytes whole = is_address ? clause->pattern : with_key(l, clause->pattern);
	find_values(l, NULL, whole);
	ids_find(l->db, whole, MIN_BARE_PREFIX, &l->sets->crashes);
}

static void find_annotation(struct lookup *l)
{
	const struct clause *clause = l->clause;
	struct bytes pattern = bytes_trim(clause->pattern);
	if (clause->field == search_field_named("message"))
		pattern = anywhere_inside(l, pattern);
	find_values(l, clause->key, pattern);
	find_values(l, OTHER_KEY, with_key(l, pattern));
	if (!clause->field->name && !clause->is_surely_a_key && !l->sets->crashes.words &&
	    !postings_have_key(l->db, bytes_of_string(clause->key)))
		find_under_unknown_key(l);
}

// Whether it has parameters, template arguments or scopes. The plain name of main@example.com would
// be main.
static bool is_written_as_code(const char *text)
{
	return (strpbrk(text, "(<") || strstr(text, "::")) && !strchr(text, '@');
}

static void find_text(struct lookup *l)
{
	static const char *const searched_inside[] = { "function", "module", "reason",
						       "diagnosis" };
	struct bytes pattern = l->clause->pattern, inside = anywhere_inside(l, pattern);
	struct bytes trimmed = bytes_trim(pattern), bare = without_punctuation(trimmed);
	ids_find(l->db, pattern, MIN_BARE_PREFIX, &l->sets->crashes);
	find_values(l, NULL, trimmed);
	if (bare.size > 0 && bare.size < trimmed.size && pattern_is_exact(bare))
		postings_find_anywhere(l->db, TERM_WORD, bare, &l->sets->crashes);
	find_releases(l, true, true);
	find_signatures(l, inside, pattern_matches);
	for (size_t i = 0; i < COUNT_OF(searched_inside); i++)
		find_trait(l, searched_inside[i], inside);
	if (is_written_as_code((const char *)pattern.data))
		find_pasted_function(l);
	find_trait(l, "os", pattern);
	find_trait(l, "arch", pattern);
}

static bool is_empty(const struct clause_sets *sets)
{
	return !sets->crashes.words && !sets->shapes.words && !sets->releases.words &&
	       !sets->groups.words && !sets->period.until;
}

void clause_sets_fill(struct clause_sets *sets, struct db *db, struct query *query,
		      const struct clause *clause)
{
	struct lookup l = { db, query, clause, sets, { 0 } };
	enum field_kind kind = clause->field->kind;
	sets->period = clause->period;
	sets->needs_report = kind == FIELD_TEXT || kind == FIELD_ANNOTATION ||
			     kind == FIELD_TRAIT || kind == FIELD_ID;
	if (clause_matches_all(clause))
		sets->period = ALL_TIME;
	else if (kind == FIELD_TEXT)
		find_text(&l);
	else if (kind == FIELD_ANNOTATION)
		find_annotation(&l);
	else if (kind == FIELD_TRAIT)
		find_named_trait(&l);
	else if (kind == FIELD_ID)
		ids_find(db, clause->pattern, 1, &sets->crashes);
	else if (clause->orderings)
		find_by_order(&l);
	else if (kind == FIELD_PRODUCT || kind == FIELD_VERSION)
		find_releases(&l, kind == FIELD_PRODUCT, kind == FIELD_VERSION);
	else if (kind == FIELD_SIGNATURE)
		find_signatures(&l, clause->pattern, signature_matches);
	else if (kind == FIELD_STATUS || kind == FIELD_ASSIGNEE)
		find_by_triage(&l);
	else if (kind == FIELD_GROUP)
		find_group(&l);
	if (is_empty(sets) && !field_is_time(clause->field))
		slips_explain(db, query, clause);
	if (l.folded.failed || query->arena->failed || sets->crashes.failed ||
	    sets->shapes.failed || sets->releases.failed || sets->groups.failed)
		db_fail_for_memory(db);
	buffer_deinit(&l.folded);
}
