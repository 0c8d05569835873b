#include "store/versions.h"

#include "store/clock.h"

#include <ctype.h>
#include <strings.h>

#define MIN_HASH_SIZE 7
#define MIN_DESCRIBED_HASH_SIZE 4

// "app@v1.2.3-rc.1-14-gabc1234+45" has every part.
struct version {
	const char *text;
	struct bytes name;    // without the package
	struct bytes numbers; // empty for a hash or another name
	struct bytes suffix, commits, build;
	enum {
		PRERELEASE,
		RELEASE,
		PATCHED
	} stage;
};

// Spelling

static size_t span(struct bytes text, int (*belongs)(int))
{
	size_t size = 0;
	while (size < text.size && belongs(text.data[size]))
		size++;
	return size;
}

static struct bytes take(struct bytes *text, size_t size)
{
	struct bytes taken = bytes_clip(*text, 0, size);
	*text = bytes_from(*text, size);
	return taken;
}

// Takes what follows the last separator, or nothing if there is none.
static struct bytes take_last(struct bytes *text, char separator)
{
	const uint8_t *at = text->size ? memrchr(text->data, separator, text->size) : NULL;
	struct bytes last =
		at ? bytes_from(*text, (size_t)(at - text->data) + 1) : (struct bytes){ 0 };
	text->size -= at ? last.size + 1 : 0;
	return last;
}

static bool is_number(struct bytes text)
{
	return text.size > 0 && span(text, isdigit) == text.size;
}

static bool is_hex(struct bytes text, size_t min_size)
{
	return text.size >= min_size && span(text, isxdigit) == text.size;
}

static bool is_hash(struct bytes text)
{
	return is_hex(text, MIN_HASH_SIZE) && !is_number(text);
}

// Passes over "v", "r" or "release-", but not into a name such as "main-3f2a9c1".
static struct bytes without_label(struct bytes text)
{
	size_t size = 0;
	while (size < text.size && !isdigit(text.data[size]))
		size++;
	struct bytes rest = bytes_from(text, size);
	bool is_dotted = bytes_start_with(bytes_from(rest, span(rest, isdigit)), ".");
	bool is_letter = size == 1 && strchr("vVr", *text.data);
	return size == 0 || is_letter || is_dotted ? rest : (struct bytes){ 0 };
}

// Takes the "-14-gabc1234" that `git describe` puts after a tag.
static struct bytes take_commits(struct bytes *text)
{
	struct bytes rest = *text;
	struct bytes hash = take_last(&rest, '-'), commits = take_last(&rest, '-');
	if (!is_number(commits) || !bytes_start_with(hash, "g") ||
	    !is_hex(bytes_from(hash, 1), MIN_DESCRIBED_HASH_SIZE))
		return (struct bytes){ 0 };
	*text = rest;
	return commits;
}

static struct bytes take_numbers(struct bytes *text)
{
	size_t size = span(*text, isdigit);
	for (size_t more; bytes_start_with(bytes_from(*text, size), ".") &&
			  (more = span(bytes_from(*text, size + 1), isdigit)) > 0;)
		size += 1 + more;
	return take(text, size);
}

// 1.1.1w, 9.6p1, 1.8.0_392 and 1.0.post1 follow the release that they name.
static bool is_patch(struct bytes suffix)
{
	return (suffix.size == 1 && isalpha(*suffix.data)) || bytes_start_with(suffix, ".post") ||
	       ((*suffix.data == 'p' || *suffix.data == '_') && is_number(bytes_from(suffix, 1)));
}

static struct version parse(const char *text)
{
	struct bytes rest = bytes_without_suffix(bytes_of_string(text), "-dirty");
	struct bytes after_package = take_last(&rest, '@');
	struct version version = { .text = text,
				   .name = after_package.size ? after_package : rest };
	if (is_hash(version.name))
		return version;
	rest = without_label(version.name);
	version.build = take_last(&rest, '+');
	if (version.build.size == 0) // Apple's "1.2 (45)"
		version.build = bytes_without_suffix(take_last(&rest, '('), ")");
	rest = bytes_without_suffix(rest, " ");
	version.commits = take_commits(&rest);
	if (!is_hash(rest))
		version.numbers = take_numbers(&rest);
	version.suffix = rest;
	version.stage = rest.size == 0 ? RELEASE : is_patch(rest) ? PATCHED : PRERELEASE;
	return version;
}

// Order by spelling

static int compare_letters(struct bytes a, struct bytes b)
{
	size_t shared = min_u64(a.size, b.size);
	return (shared ? strncasecmp((const char *)a.data, (const char *)b.data, shared) : 0)
		       ?: COMPARE(a.size, b.size);
}

// Of any length. No digits at all are 0.
static int compare_number(struct bytes a, struct bytes b)
{
	while (bytes_start_with(a, "0"))
		take(&a, 1);
	while (bytes_start_with(b, "0"))
		take(&b, 1);
	return COMPARE(a.size, b.size) ?: compare_letters(a, b);
}

static int compare_numbers(struct bytes a, struct bytes b)
{
	int order = 0;
	while (order == 0 && a.size + b.size > 0)
		order = compare_number(bytes_take_until(&a, '.'), bytes_take_until(&b, '.'));
	return order;
}

// The next run of digits or of letters.
static struct bytes take_word(struct bytes *text)
{
	while (text->size > 0 && !isalnum(*text->data))
		take(text, 1);
	return take(text, span(*text, isdigit) ?: span(*text, isalpha));
}

// As semver orders identifiers, except that rc10 follows rc9.
static int compare_words(struct bytes a, struct bytes b)
{
	for (;;) {
		struct bytes left = take_word(&a), right = take_word(&b);
		if (left.size == 0 || right.size == 0)
			return COMPARE(left.size, right.size);
		int order = is_number(left) && is_number(right) ? compare_number(left, right)
								: compare_letters(left, right);
		if (order != 0)
			return order;
	}
}

// Order by sighting

// A hash may be cut short.
static bool are_one_name(struct bytes a, struct bytes b)
{
	if (is_hex(a, MIN_HASH_SIZE) && is_hex(b, MIN_HASH_SIZE))
		a.size = b.size = min_u64(a.size, b.size);
	return compare_letters(a, b) == 0;
}

// For SQL: what the spellings of one name have in common. An upgrade leaves some stems empty.
#define STEM_OF(name) "lower(substr(" name ", 1, 7))"

static struct value sql_name(const struct version *version)
{
	struct value value = sql_text(version->text);
	value.bytes = version->name;
	return value;
}

void version_add(struct db *db, const char *product, const char *version, int64_t seen)
{
	struct version parsed = parse(version);
	db_run(db, "INSERT INTO versions VALUES ($1, $2, $3, " STEM_OF("$4") ")", sql_text(product),
	       sql_text(version), sql_int(seen), sql_name(&parsed));
}

static int64_t first_sighting(struct db *db, const char *product, const struct version *version)
{
	struct rows rows = db_query(
		db, "SELECT first_received FROM versions WHERE product = $1 AND version = $2",
		sql_text(product), sql_text(version->text));
	if (rows_next(&rows))
		return column_int(&rows, 0);
	int64_t first = NEVER;
	rows = db_query(db,
			"SELECT first_received, version FROM versions"
			" WHERE product = $1 AND stem IN (" STEM_OF("$2") ", '')",
			sql_text(product), sql_name(version));
	while (rows_next(&rows))
		if (are_one_name(version->name, parse(column_text(&rows, 1) ?: "").name))
			first = earliest(first, column_int(&rows, 0));
	return first;
}

static int compare_sightings(struct db *db, const char *product, const struct version *a,
			     const struct version *b)
{
	if (are_one_name(a->name, b->name))
		return 0;
	int64_t left = first_sighting(db, product, a), right = first_sighting(db, product, b);
	return COMPARE(left, right) ?: compare_letters(a->name, b->name);
}

// One short hash in 27 is all digits. Only its product's other versions tell it from a date.
static bool is_numbered(struct db *db, const char *product, const struct version *version)
{
	if (!is_hex(version->name, MIN_HASH_SIZE))
		return version->numbers.size > 0;
	if (!is_number(version->name))
		return false;
	struct rows rows = db_query(
		db,
		"SELECT version FROM versions WHERE product = $1 AND length(version) = $2 LIMIT 8",
		sql_text(product), sql_int((int64_t)strlen(version->text)));
	while (rows_next(&rows))
		if (is_hash(parse(column_text(&rows, 0) ?: "").name))
			return false;
	return true;
}

// For "1.2-3f2a9c1" and "1.2+g3f2a9c1".
static bool is_commit(struct bytes part)
{
	take(&part, bytes_start_with(part, "-"));
	take(&part, bytes_start_with(part, "g"));
	return is_hash(part);
}

static bool is_unknown(const char *text)
{
	return !text || !*text || strcmp(text, OTHER_NAME) == 0;
}

int versions_compare(struct db *db, const char *product, const char *a, const char *b)
{
	if (is_unknown(a) || is_unknown(b))
		return is_unknown(b) - is_unknown(a);
	product = product ?: "";
	struct version left = parse(a), right = parse(b);
	if (!is_numbered(db, product, &left) || !is_numbered(db, product, &right))
		return compare_sightings(db, product, &left, &right);
	int order =
		compare_numbers(left.numbers, right.numbers) ?: COMPARE(left.stage, right.stage);
	if (order == 0 && (is_commit(left.suffix) || is_commit(right.suffix)))
		return compare_sightings(db, product, &left, &right);
	order = order ?: compare_words(left.suffix, right.suffix)
			 ?: compare_number(left.commits, right.commits);
	// A version that names no build stands for all of its builds.
	if (order != 0 || left.build.size == 0 || right.build.size == 0)
		return order;
	return is_commit(left.build) || is_commit(right.build)
		       ? compare_sightings(db, product, &left, &right)
		       : compare_words(left.build, right.build);
}

bool versions_share_name(const char *a, const char *b)
{
	return are_one_name(parse(a).name, parse(b).name);
}

bool version_awaits_sighting(struct db *db, const char *product, const char *version)
{
	struct version parsed = parse(version);
	return !is_numbered(db, product, &parsed) && first_sighting(db, product, &parsed) == NEVER;
}
