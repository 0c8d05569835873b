#include "store/search/ids.h"

#include "store/search/pattern.h"
#include "store/search/postings.h"

#include <ctype.h>
#include <stdio.h>

#define UUID_SIZE 36
#define UUID_DIGITS 32

// Hyphens may be left out, but not misplaced.
static struct id_prefix hyphenate(struct bytes text, size_t min_digits)
{
	struct id_prefix prefix = { 0 };
	size_t size = 0, digits = 0;
	for (size_t i = 0; i < text.size; i++) {
		bool is_hyphens_place = size == 8 || size == 13 || size == 18 || size == 23;
		if (is_hyphens_place)
			prefix.text[size++] = '-';
		if (is_hyphens_place && text.data[i] == '-')
			continue;
		if (size == UUID_SIZE || !isxdigit(text.data[i]))
			return (struct id_prefix){ 0 };
		prefix.text[size++] = (char)text.data[i];
		digits++;
	}
	return digits >= min_digits ? prefix : (struct id_prefix){ 0 };
}

struct spellings spellings_of(struct bytes text)
{
	struct id_prefix id = hyphenate(without_punctuation(text), UUID_DIGITS);
	if (!*id.text)
		return (struct spellings){ 0 };
	struct spellings spellings = { .count = 3 };
	snprintf(spellings.texts[0], sizeof *spellings.texts, "%s", id.text);
	snprintf(spellings.texts[1], sizeof *spellings.texts, "%.8s%.4s%.4s%.4s%s", id.text,
		 id.text + 9, id.text + 14, id.text + 19, id.text + 24);
	snprintf(spellings.texts[2], sizeof *spellings.texts, "{%s}", id.text);
	return spellings;
}

// Takes the text up to the end of the next whole id in it, or else all of it.
static struct id_prefix take_whole_id(struct bytes *text)
{
	struct bytes all = *text;
	for (size_t start = 0; start < all.size; start++) {
		if (start > 0 && isxdigit(all.data[start - 1]))
			continue;
		bool has_hyphens = bytes_start_with(bytes_from(all, start + 8), "-");
		size_t size = has_hyphens ? UUID_SIZE : UUID_DIGITS;
		struct id_prefix id = hyphenate(bytes_clip(all, start, size), UUID_DIGITS);
		*text = bytes_from(all, start + size);
		if (*id.text && !(text->size > 0 && isxdigit(*text->data)))
			return id;
	}
	text->size = 0;
	return (struct id_prefix){ 0 };
}

static struct id_prefix leading_digits(struct bytes text, size_t min_digits)
{
	static const char *const leads[] = { "crashid=", "bp-" };
	text = bytes_without_suffix(without_punctuation(text), "\xff");
	text = bytes_without_suffix(text, ".dmp");
	for (size_t i = 0; i < COUNT_OF(leads); i++)
		if (bytes_start_with(text, leads[i]))
			text = bytes_from(text, strlen(leads[i]));
	return hyphenate(text, min_digits);
}

struct id_prefix id_prefix_in(struct bytes text, size_t min_digits)
{
	struct id_prefix prefix = leading_digits(text, min_digits);
	return *prefix.text ? prefix : take_whole_id(&text);
}

static void find_prefix(struct db *db, struct id_prefix prefix, struct bitset *crashes)
{
	if (!*prefix.text)
		return;
	char beyond[sizeof prefix.text + 1];
	snprintf(beyond, sizeof beyond, "%sg", prefix.text);
	struct rows rows = db_query(db, "SELECT number FROM crashes WHERE id >= $1 AND id < $2",
				    sql_text(prefix.text), sql_text(beyond));
	while (rows_next(&rows))
		bitset_add(crashes, (uint64_t)column_int(&rows, 0));
	beyond[strlen(prefix.text)] = (char)WILDCARD;
	postings_find(db, TERM_WORD, bytes_of_string("report_id"), bytes_of_string(beyond),
		      crashes);
}

void ids_find(struct db *db, struct bytes text, size_t min_digits, struct bitset *crashes)
{
	struct id_prefix prefix = leading_digits(text, min_digits);
	find_prefix(db, prefix, crashes);
	while (!*prefix.text && text.size > 0)
		find_prefix(db, take_whole_id(&text), crashes);
}
