#include "store/search/slips.h"

#include "base/trim.h"
#include "store/search/pattern.h"
#include "store/search/postings.h"
#include "store/versions.h"

#define MAX_SUGGESTIONS 16

// The negation of a slip matches every crash, so nothing is to be erased by it.
void slips_warn(struct query *query, const struct clause *clause, const char *warning)
{
	if (!query->doubt)
		query->warning = warning;
	if (!query->doubt && clause->is_negated)
		query->doubt = warning;
}

static const char *folded_copy(struct arena *arena, struct bytes text)
{
	struct buffer folded = { 0 };
	append_folded(&folded, text);
	const char *copy = arena_string(arena, buffer_bytes(&folded));
	arena->failed |= folded.failed;
	buffer_deinit(&folded);
	return copy;
}

// Or NULL.
static const char *field_close_to(const char *key)
{
	for (const struct search_field *field = search_fields; field->name; field++)
		if (names_are_close(key, field->name))
			return field->name;
	return NULL;
}

// Returns the key itself if it is known, or else one that it is close to, or NULL.
static const char *key_close_to(struct db *db, struct arena *arena, const char *key)
{
	if (postings_have_key(db, bytes_of_string(key)))
		return key;
	const char *closest = NULL;
	struct rows rows = db_query(db, "SELECT name FROM annotation_keys");
	while (rows_next(&rows)) {
		const char *name = folded_copy(arena, column_bytes(&rows, 0));
		const char *dot = strrchr(name, '.');
		if (strcmp(name, key) == 0)
			return key; // its crashes are gone
		if (names_are_close(key, name) || (dot && strcmp(dot + 1, key) == 0))
			closest = name;
	}
	return closest;
}

static const char *no_such_field(struct arena *arena, const char *key, const char *meant)
{
	return arena_printf(arena, "no crash has the field '%s'%s", key,
			    meant ? arena_printf(arena, "; did you mean %s?", meant) : "");
}

static void explain_key(struct db *db, struct query *query, const struct clause *clause)
{
	const char *key = key_close_to(db, query->arena, clause->key);
	if (key == clause->key)
		return;
	const char *field = clause->is_surely_a_key ? NULL : field_close_to(clause->key);
	struct error err;
	if (field) {
		query_fail(query, clause, &err, "there is no such field; did you mean %s?", field);
		db_fail(db, &err);
	} else {
		slips_warn(query, clause, no_such_field(query->arena, clause->key, key));
	}
}

void slips_check_field(struct db *db, struct query *query, const char *name)
{
	name = folded_copy(query->arena, bytes_of_string(name));
	if (search_field_named(name))
		return;
	if (bytes_start_with(bytes_of_string(name), ANNOTATION_PREFIX))
		name += strlen(ANNOTATION_PREFIX);
	const char *key = key_close_to(db, query->arena, name);
	if (key != name && !query->warning)
		query->warning = no_such_field(query->arena, name, field_close_to(name) ?: key);
}

// These have several spellings in the world, and one here: x86_64 is amd64.
static bool is_easily_misspelled(const char *key)
{
	static const char *const keys[] = { "os", "arch", "signal", "diagnosis" };
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

static const char *add_suggestion(struct arena *arena, const char *advice, struct bytes value)
{
	return arena_printf(arena, "%s%s%.40s", advice, *advice ? ", " : "; try ",
			    arena_string(arena, value));
}

static const char *suggest_all(struct arena *arena, struct rows rows)
{
	const char *advice = "";
	for (size_t i = 0; i < MAX_SUGGESTIONS && rows_next(&rows); i++)
		advice = add_suggestion(arena, advice, column_bytes(&rows, 0));
	return advice;
}

// A version is found as it was filed, so 2 does not find 2.0.
static const char *suggest_version(struct db *db, struct arena *arena, const char *version)
{
	struct rows rows = db_query(db, "SELECT product, version FROM releases");
	while (rows_next(&rows))
		if (column_bytes(&rows, 1).size > 0 &&
		    versions_compare(db, column_text(&rows, 0), column_text(&rows, 1), version) ==
			    0)
			return add_suggestion(arena, "", column_bytes(&rows, 1));
	return "";
}

// Returns NULL where it is nothing unusual for a value to be absent.
static const char *suggest_value(struct db *db, struct arena *arena, const struct clause *clause)
{
	enum field_kind kind = clause->field->kind;
	if (!pattern_is_exact(clause->pattern) || clause->orderings ||
	    bytes_trim(clause->pattern).size == 0)
		return NULL;
	if (kind == FIELD_VERSION)
		return suggest_version(db, arena, (const char *)clause->value.data);
	if (kind == FIELD_PRODUCT)
		return suggest_all(arena, db_query(db, "SELECT DISTINCT product FROM releases"
						       " WHERE product <> '' ORDER BY product"));
	if (kind == FIELD_TRAIT && is_easily_misspelled(clause->key))
		return suggest_all(
			arena, db_query(db, "SELECT term FROM traits WHERE name = $1 ORDER BY term",
					sql_bytes(bytes_of_string(clause->key))));
	return NULL;
}

void slips_explain(struct db *db, struct query *query, const struct clause *clause)
{
	struct arena *arena = query->arena;
	const struct search_field *field = clause->field;
	const char *value = (const char *)clause->value.data;
	const char *advice = suggest_value(db, arena, clause);
	if (advice)
		slips_warn(query, clause,
			   arena_printf(arena, "no crash has the %s '%s'%s", field->name, value,
					advice));
	else if (field->kind == FIELD_GROUP)
		slips_warn(query, clause, arena_printf(arena, "no group has the id %s", value));
	else if (field == &any_annotation)
		explain_key(db, query, clause);
	// In a search this is usual enough. A value from a fixed list has been checked already.
	if (clause->is_negated && !query->doubt && !field->choices)
		query->doubt = arena_printf(
			arena, "the term %.*s leaves out no crash; mend it, or do without it",
			(int)(clause->end - clause->start), query->text + clause->start);
}
