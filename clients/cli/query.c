#include "clients/cli/query.h"

#include "clients/cli/terminal.h"

#include <ctype.h>

#define SPACE " \t\r\n"

// The length of the "key:" or "-key:" that starts a word, or 0. "std::sort" has none.
static size_t key_size(const char *word)
{
	const char *at = word + (*word == '-');
	if (!isalpha((unsigned char)*at) && *at != '_')
		return 0;
	while (isalnum((unsigned char)*at) || (*at && strchr("_.-", *at)))
		at++;
	return at[0] == ':' && at[1] != ':' ? (size_t)(at + 1 - word) : 0;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
	for (; *starts; starts++)
		if (bytes_start_with(bytes_of_string(text), *starts))
			return true;
	return false;
}

static bool is_clause(const char *word)
{
	static const char *const keywords[] = { "OR ", "AND ", "NOT ", NULL };
	size_t key = key_size(word); // "failed: " is prose, as no value follows the colon
	if (key > 0)
		return !strchr(SPACE, word[key]);
	return starts_with_any(word, keywords) ||
	       (word[0] == '-' && isalpha((unsigned char)word[1]));
}

// True of "signature:parse_row | load", and not of a whole query such as "os:Linux version:1.0".
static bool has_lost_quotes(const char *operand)
{
	static const char *const one_word_fields[] = {
		"since:",     "until:",		  "before:", "date:",	"id:",
		"group:",     "status:",	  "state:",  "signal:", "arch:",
		"diagnosis:", "missing_symbols:", NULL,
	};
	if (key_size(operand) == 0 ||
	    starts_with_any(operand + (*operand == '-'), one_word_fields) || strchr(operand, '"') ||
	    strstr(operand, "\u201c"))
		return false;
	bool has_more_words = false;
	for (const char *word = operand; (word = strpbrk(word, SPACE));) {
		word += strspn(word, SPACE);
		if (is_clause(word))
			return false;
		has_more_words |= *word != '\0';
	}
	return has_more_words;
}

static void append_operand(struct buffer *query, const char *operand)
{
	if (!has_lost_quotes(operand)) {
		buffer_text(query, operand);
		return;
	}
	int key = (int)key_size(operand);
	buffer_printf(query, "%.*s\"%s", key, operand, operand + key);
	bool would_escape_quote = false;
	for (const char *c = operand; *c; c++)
		would_escape_quote = *c == '\\' && !would_escape_quote;
	buffer_text(query, would_escape_quote ? "\\\"" : "\"");
}

const char *query_from_operands(struct remote *remote, char *const *operands)
{
	struct buffer query = { 0 };
	for (char *const *operand = operands; *operand; operand++) {
		if (query.size > 0)
			buffer_byte(&query, ' ');
		// Without an unset variable's term the query would match more, so it is a mistake.
		bool is_blank = operands[1] && !(*operand)[strspn(*operand, SPACE)];
		append_operand(&query, is_blank ? "\"\"" : *operand);
	}
	remote->query = arena_string(&remote->arena, buffer_bytes(&query));
	// A query that was cut would match more than was meant.
	if (query.failed || remote->arena.failed) {
		complain("out of memory");
		exit(EXIT_FAILED);
	}
	buffer_deinit(&query);
	return remote->query;
}

const char *query_parameter(struct remote *remote)
{
	return remote_parameter(remote, "q", remote->query);
}
