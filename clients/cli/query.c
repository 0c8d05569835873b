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

static bool is_clause(const char *word)
{
	return key_size(word) > 0 || (strncmp(word, "OR", 2) == 0 && strspn(word + 2, SPACE) > 0);
}

// True of "signature:parse_row | load", and not of "product:Demo version:1.0", a whole query.
static bool is_one_value(const char *value)
{
	const char *gap = strpbrk(value, SPACE);
	if (!gap || *value == '"')
		return false;
	for (; gap; gap = strpbrk(gap + 1, SPACE))
		if (gap[1] && is_clause(gap + 1))
			return false;
	return true;
}

static void append_operand(struct buffer *query, const char *operand)
{
	size_t key = key_size(operand);
	if (key == 0 || !is_one_value(operand + key)) {
		buffer_text(query, operand);
		return;
	}
	buffer_append(query, operand, key);
	buffer_byte(query, '"');
	for (const char *c = operand + key; *c; c++) {
		if (*c == '"')
			buffer_byte(query, '\\');
		buffer_byte(query, (uint8_t)*c);
	}
	buffer_byte(query, '"');
}

const char *query_from_operands(struct remote *remote, char *const *operands)
{
	struct buffer query = { 0 };
	for (char *const *operand = operands; *operand; operand++) {
		if (query.size > 0)
			buffer_byte(&query, ' ');
		append_operand(&query, *operand);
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
