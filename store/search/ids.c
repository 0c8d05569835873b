#include "store/search/ids.h"

#include "store/search/pattern.h"
#include "store/search/postings.h"

#include <ctype.h>
#include <stdio.h>

#define UUID_SIZE 36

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

// What a sentence or a log puts around an id.
static struct bytes without_punctuation(struct bytes text)
{
	while (text.size > 0 && strchr("{([<'`", text.data[0]))
		text = bytes_from(text, 1);
	while (text.size > 0 && strchr("})]>'`.,;/\xff", text.data[text.size - 1]))
		text.size--;
	return text;
}

struct spellings spellings_of(struct bytes text)
{
	struct id_prefix id = hyphenate(without_punctuation(text), 32);
	if (!*id.text)
		return (struct spellings){ 0 };
	struct spellings spellings = { .count = 3 };
	snprintf(spellings.texts[0], sizeof *spellings.texts, "%s", id.text);
	snprintf(spellings.texts[1], sizeof *spellings.texts, "%.8s%.4s%.4s%.4s%s", id.text,
		 id.text + 9, id.text + 14, id.text + 19, id.text + 24);
	snprintf(spellings.texts[2], sizeof *spellings.texts, "{%s}", id.text);
	return spellings;
}

struct id_prefix id_prefix_in(struct bytes text, size_t min_digits)
{
	static const char *const leads[] = { "crashid=", "bp-" };
	text = bytes_without_suffix(without_punctuation(text), ".dmp");
	const uint8_t *slash = text.size ? memrchr(text.data, '/', text.size) : NULL;
	if (slash) {
		text = bytes_from(text, (size_t)(slash + 1 - text.data));
		min_digits = 32;
	}
	for (size_t i = 0; i < COUNT_OF(leads); i++)
		if (bytes_start_with(text, leads[i]))
			text = bytes_from(text, strlen(leads[i]));
	return hyphenate(text, min_digits);
}

void ids_find(struct db *db, struct bytes text, size_t min_digits, struct bitset *crashes)
{
	struct id_prefix prefix = id_prefix_in(text, min_digits);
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
