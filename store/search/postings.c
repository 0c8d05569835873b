#include "store/search/postings.h"

#include "base/counter.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/trim.h"
#include "store/search/pattern.h"
#include "store/string_pack.h"

#define NAME_SEPARATORS ":./"
#define ROWS_WORTH_A_SEEK 12
#define ROWS_IN_A_PAGE 1024

static bool is_function(enum term_kind kind, struct bytes key)
{
	return kind == TERM_TRAIT && bytes_equal(key, bytes_of_string("function"));
}

// A function is filed as "c\0a::b::c", so that the name by which people know it comes first.
static void append_last_part(struct buffer *out, struct bytes name)
{
	size_t start = name.size;
	while (start > 0 && !strchr(NAME_SEPARATORS, name.data[start - 1]))
		start--;
	append_folded(out, bytes_from(name, start));
	buffer_byte(out, 0);
}

// Chinese and Japanese put no spaces between words. These bytes lead U+3000 to U+9FFF.
static enum term_kind kind_of_annotation(struct bytes value)
{
	for (size_t i = 0; i < value.size; i++)
		if (is_blank_byte(value.data[i]) ||
		    (value.data[i] >= 0xe3 && value.data[i] <= 0xe9))
			return TERM_PROSE;
	return TERM_WORD;
}

static void check_memory(struct db *db, bool has_failed)
{
	if (has_failed)
		db_fail_for_memory(db);
}

#define WHERE_TERM " WHERE kind = $1 AND name = $2 AND term = $3"

// `row` has the kind, key, value, word and bit, from [1].
static void add_row(struct db *db, const struct value *row, void *unused)
{
	(void)unused;
	rows_finish(db_start(
		db,
		"INSERT INTO postings VALUES ($1, $2, $3, $4, $5)"
		" ON CONFLICT (kind, name, term, word) DO UPDATE SET bits = postings.bits | $5",
		row));
	if (row[1].number == TERM_TRAIT)
		rows_finish(db_start(
			db, "INSERT INTO traits VALUES ($2, $3) ON CONFLICT DO NOTHING", row));
}

static void remove_row(struct db *db, const struct value *row, void *unused)
{
	(void)unused;
	if (!rows_changed(db_start(
		    db, "DELETE FROM postings" WHERE_TERM " AND word = $4 AND bits = $5", row)))
		rows_finish(db_start(
			db, "UPDATE postings SET bits = bits & ~$5" WHERE_TERM " AND word = $4",
			row));
	else if (row[1].number == TERM_TRAIT)
		rows_finish(db_start(db,
				     "DELETE FROM traits WHERE name = $2 AND term = $3"
				     " AND NOT EXISTS (SELECT 1 FROM postings" WHERE_TERM ")",
				     row));
}

static void post(struct db *db, bool are_traits, struct bytes terms, int64_t owner,
		 void (*change)(struct db *db, const struct value *row, void *context),
		 void *context)
{
	struct buffer key = { 0 }, value = { 0 };
	for (const char *name; (name = pack_next(&terms));) {
		struct bytes text = bytes_of_string(pack_next(&terms) ?: "");
		enum term_kind kind = are_traits ? TERM_TRAIT : kind_of_annotation(text);
		key.size = value.size = 0;
		append_folded(&key, bytes_of_string(name));
		if (is_function(kind, buffer_bytes(&key)))
			append_last_part(&value, text);
		append_folded(&value, text);
		struct value row[] = {
			[1] = sql_int(kind),
			sql_bytes(buffer_bytes(&key)),
			sql_bytes(buffer_bytes(&value)),
			sql_int(owner / 64),
			sql_int((int64_t)(UINT64_C(1) << owner % 64)),
		};
		change(db, row, context);
	}
	check_memory(db, key.failed || value.failed);
	buffer_deinit(&key);
	buffer_deinit(&value);
}

void postings_add(struct db *db, bool are_traits, struct bytes terms, int64_t owner)
{
	post(db, are_traits, terms, owner, add_row, NULL);
}

void postings_remove(struct db *db, bool are_traits, struct bytes terms, int64_t owner)
{
	post(db, are_traits, terms, owner, remove_row, NULL);
}

static uint64_t hash_term(int64_t kind, struct bytes key, struct bytes value)
{
	return hash_bytes(value, hash_bytes(key, (uint64_t)kind));
}

static uint64_t hash_posting(uint64_t term, uint64_t owner)
{
	return hash_bytes((struct bytes){ (const uint8_t *)&owner, sizeof owner }, term);
}

// A set, as two terms of one owner may fold to the same posting.
static void note_term(struct db *db, const struct value *row, void *hashes)
{
	(void)db;
	counter_add(hashes, hash_term(row[1].number, row[2].bytes, row[3].bytes) | 1, 1);
}

uint64_t postings_sum_of(struct db *db, bool are_traits, struct bytes terms, int64_t owner)
{
	struct counter hashes = { 0 };
	uint64_t sum = 0;
	post(db, are_traits, terms, owner, note_term, &hashes);
	counter_each(term, &hashes)
		sum += hash_posting(term->key, (uint64_t)owner);
	check_memory(db, hashes.failed);
	counter_deinit(&hashes);
	return sum;
}

uint64_t postings_sum(struct db *db)
{
	uint64_t sum = 0;
	struct rows rows = db_query(db, "SELECT kind, name, term, word, bits FROM postings");
	while (rows_next(&rows)) {
		uint64_t term = hash_term(column_int(&rows, 0), column_bytes(&rows, 1),
					  column_bytes(&rows, 2)) |
				1;
		uint64_t first = (uint64_t)column_int(&rows, 3) * 64;
		for (uint64_t bits = (uint64_t)column_int(&rows, 4); bits; bits &= bits - 1)
			sum += hash_posting(term, first + (unsigned)__builtin_ctzll(bits));
	}
	return sum;
}

bool postings_list_each_trait(struct db *db)
{
	return !db_int(
		db,
		"SELECT 1 FROM postings p WHERE kind = $1 AND NOT EXISTS"
		" (SELECT 1 FROM traits t WHERE t.name = p.name AND t.term = p.term)"
		" UNION ALL SELECT 1 FROM traits t WHERE NOT EXISTS (SELECT 1 FROM postings p"
		" WHERE kind = $1 AND t.name = p.name AND t.term = p.term)",
		sql_int(TERM_TRAIT));
}

struct range {
	enum term_kind kind;
	struct bytes key, pattern;
	bool (*matches)(struct bytes pattern, struct bytes term);
	struct buffer from, to; // the terms that can match, up to but not including `to`
	int64_t from_word;
};

static void add_word(struct bitset *owners, const struct rows *row)
{
	bitset_add_word(owners, (uint64_t)column_int(row, 0), (uint64_t)column_int(row, 1));
}

static bool function_matches(struct bytes pattern, struct bytes term)
{
	bytes_take_until(&term, 0);
	return pattern_matches_tail(pattern, term, NAME_SEPARATORS);
}

// Reads a page, or stops at a common term that does not match. Returns true if there may be more,
// with `from` set to where that would be.
static bool gather_some(struct db *db, struct range *range, struct bitset *owners)
{
	struct rows rows =
		db_query(db,
			 "SELECT word, bits, term FROM postings WHERE kind = $1"
			 " AND name = $2 AND (term, word) >= ($3, $4) AND term < $5"
			 " ORDER BY term, word LIMIT $6",
			 sql_int(range->kind), sql_bytes(range->key),
			 sql_bytes(buffer_bytes(&range->from)), sql_int(range->from_word),
			 sql_bytes(buffer_bytes(&range->to)), sql_int(ROWS_IN_A_PAGE));
	uint8_t room[MAX_TERM_SIZE];
	struct bytes last = { room, 0 };
	size_t count = 0, repeats = 0;
	bool matches = false;
	for (; (matches || repeats < ROWS_WORTH_A_SEEK) && rows_next(&rows); count++) {
		struct bytes term = column_bytes(&rows, 2);
		if (repeats++ == 0 || !bytes_equal(term, last)) {
			matches = range->matches(range->pattern, term);
			repeats = 1;
			last.size = min_u64(term.size, sizeof room);
			if (last.size > 0)
				memcpy(room, term.data, last.size);
		}
		if (matches)
			add_word(owners, &rows);
		range->from_word = matches ? column_int(&rows, 0) + 1 : INT64_MAX;
	}
	range->from.size = 0;
	buffer_append(&range->from, last.data, last.size);
	return count == ROWS_IN_A_PAGE || (!matches && repeats == ROWS_WORTH_A_SEEK);
}

// A trait has a row for every 64 shapes that it is found among, but only one in the list of traits.
static void gather_traits(struct db *db, const struct range *range, struct bitset *owners)
{
	struct value key = sql_bytes(range->key);
	struct rows traits = db_query(
		db, "SELECT term FROM traits WHERE name = $1 AND term >= $2 AND term < $3", key,
		sql_bytes(buffer_bytes(&range->from)), sql_bytes(buffer_bytes(&range->to)));
	while (rows_next(&traits)) {
		struct bytes term = column_bytes(&traits, 0);
		if (!range->matches(range->pattern, term))
			continue;
		struct rows rows = db_query(db, "SELECT word, bits FROM postings" WHERE_TERM,
					    sql_int(TERM_TRAIT), key, sql_bytes(term));
		while (rows_next(&rows))
			add_word(owners, &rows);
	}
}

// Releases the range.
static void gather(struct db *db, struct range *range, struct bitset *owners)
{
	if (range->kind == TERM_TRAIT)
		gather_traits(db, range, owners);
	else
		while (!range->from.failed && gather_some(db, range, owners))
			continue;
	check_memory(db, range->from.failed || range->to.failed || owners->failed);
	buffer_deinit(&range->from);
	buffer_deinit(&range->to);
}

void postings_find(struct db *db, enum term_kind kind, struct bytes key, struct bytes pattern,
		   struct bitset *owners)
{
	bool is_exact = pattern_is_exact(pattern);
	if (is_exact)
		pattern = utf8_prefix(pattern, MAX_TERM_SIZE);
	struct range range = {
		.kind = kind,
		.key = key,
		.pattern = pattern,
		.matches = is_function(kind, key) ? function_matches : pattern_matches,
	};
	if (!is_function(kind, key))
		append_folded(&range.from, pattern_prefix(pattern));
	else if (is_exact)
		append_last_part(&range.from, pattern);
	buffer_append(&range.to, range.from.data, range.from.size);
	buffer_byte(&range.to, is_exact && !is_function(kind, key) ? 0 : WILDCARD);
	gather(db, &range, owners);
}

static void find_phrase(struct db *db, struct bytes key, struct bytes phrase, struct bitset *owners)
{
	struct range range = {
		.kind = TERM_PROSE,
		.key = key,
		.pattern = utf8_prefix(phrase, MAX_TERM_SIZE),
		.matches = has_phrase,
	};
	buffer_byte(&range.to, WILDCARD);
	gather(db, &range, owners);
}

static struct rows first_key_from(struct db *db, enum term_kind kind, struct bytes key)
{
	return db_query(
		db,
		"SELECT name FROM postings WHERE kind = $1 AND name >= $2 ORDER BY name LIMIT 1",
		sql_int(kind), sql_bytes(key));
}

void postings_find_anywhere(struct db *db, enum term_kind kind, struct bytes pattern,
			    struct bitset *owners)
{
	uint8_t key[MAX_TERM_KEY_SIZE + 1];
	for (size_t size = 0;;) {
		struct rows row = first_key_from(db, kind, (struct bytes){ key, size });
		struct bytes next = rows_next(&row) ? column_bytes(&row, 0) : (struct bytes){ 0 };
		if (next.size == 0 || next.size > MAX_TERM_KEY_SIZE)
			return;
		size = next.size;
		memcpy(key, next.data, size);
		if (kind == TERM_PROSE && pattern_is_exact(pattern))
			find_phrase(db, (struct bytes){ key, size }, pattern, owners);
		else
			postings_find(db, kind, (struct bytes){ key, size }, pattern, owners);
		key[size++] = 0;
	}
}

bool postings_have_key(struct db *db, struct bytes key)
{
	return db_int(db, "SELECT 1 FROM postings WHERE kind IN ($1, $2) AND name = $3 LIMIT 1",
		      sql_int(TERM_WORD), sql_int(TERM_PROSE), sql_bytes(key));
}
