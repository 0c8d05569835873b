#include "store/search/query.h"

#include "base/text.h"
#include "base/trim.h"
#include "base/utf8.h"
#include "store/clock.h"
#include "store/search/dates.h"
#include "store/search/ids.h"
#include "store/search/pattern.h"

#include <stdio.h>
#include <strings.h>

#define MAX_QUOTED_SIZE 60

struct parser {
	struct query *query;
	const char *at;
	struct buffer word, folded;
	struct error *err;
};

bool query_fail(struct query *query, const struct clause *clause, struct error *err,
		const char *format, ...)
{
	char cause[256];
	va_list args;
	va_start(args, format);
	vsnprintf(cause, sizeof cause, format, args);
	va_end(args);
	const char *start = query->text + clause->start;
	query->mistake_start = utf8_length(query->text) - utf8_length(start);
	query->mistake_length = utf8_length(start) - utf8_length(query->text + clause->end);
	struct bytes whole = bytes_clip(bytes_of_string(start), 0, clause->end - clause->start);
	struct bytes shown = utf8_prefix(whole, MAX_QUOTED_SIZE);
	return error_set(err, ERR_INVALID, "in the query, at character %zu (%.*s%s): %s",
			 query->mistake_start + 1, (int)shown.size, start,
			 shown.size < whole.size ? "..." : "", cause);
}

// Queries are pasted from tickets and mail, whose editors have their own ideas of spaces and
// quotes, and put unseen marks of direction around what is copied.
static size_t size_of_space(const char *at)
{
	static const uint32_t ranges[][2] = {
		{ '\t', '\r' },	    { ' ', ' ' },	{ 0xa0, 0xa0 },
		{ 0x2000, 0x200b }, { 0x200e, 0x200f }, { 0x2028, 0x202f },
		{ 0x2066, 0x2069 }, { 0x3000, 0x3000 }, { 0xfeff, 0xfeff },
	};
	uint32_t code;
	size_t size = utf8_decode((struct bytes){ (const uint8_t *)at, strnlen(at, 4) }, &code);
	for (size_t i = 0; size > 0 && i < COUNT_OF(ranges); i++)
		if (code >= ranges[i][0] && code <= ranges[i][1])
			return size;
	return 0;
}

static void skip_spaces(struct parser *p)
{
	for (size_t size; (size = size_of_space(p->at));)
		p->at += size;
}

static bool take_quote(struct parser *p)
{
	static const char *const quotes[] = { "\"", "\u201c", "\u201d", "\u201e" };
	for (size_t i = 0; i < COUNT_OF(quotes); i++) {
		if (strncmp(p->at, quotes[i], strlen(quotes[i])) == 0) {
			p->at += strlen(quotes[i]);
			return true;
		}
	}
	return false;
}

static bool ends_word(const char *at)
{
	return !*at || size_of_space(at);
}

// "std::vector" and "https://" begin no field.
static bool ends_name(const char *at)
{
	return at[0] == ':' && at[1] != ':' && strncmp(at, "://", 3) != 0;
}

// As in a shell, a word may be quoted in part. Returns false if a quote is left open.
static bool read_word(struct parser *p, bool may_be_name)
{
	bool is_quoted = false;
	p->word.size = 0;
	while (*p->at && (is_quoted || !(ends_word(p->at) || (may_be_name && *p->at == ':')))) {
		if (take_quote(p)) {
			is_quoted = !is_quoted;
			continue;
		}
		bool is_escape = p->at[0] == '\\' && p->at[1] && strchr("\\\"*", p->at[1]);
		p->at += is_escape;
		buffer_byte(&p->word, *p->at == '*' && !is_escape ? WILDCARD : (uint8_t)*p->at);
		p->at++;
	}
	return !is_quoted;
}

static struct bytes keep_word(struct parser *p, bool folds)
{
	p->folded.size = 0;
	append_folded(&p->folded, buffer_bytes(&p->word));
	struct bytes word = buffer_bytes(folds ? &p->folded : &p->word);
	return bytes_of_string(arena_string(p->query->arena, word));
}

static void read_name(struct parser *p, struct clause *clause)
{
	const char *start = p->at;
	read_word(p, true);
	struct bytes name = keep_word(p, true);
	clause->field = &free_text;
	if (!ends_name(p->at) || name.size == 0 || !pattern_is_exact(name)) {
		p->at = start;
		return;
	}
	p->at++;
	clause->is_surely_a_key = bytes_start_with(name, ANNOTATION_PREFIX);
	clause->key =
		(const char *)name.data + (clause->is_surely_a_key ? strlen(ANNOTATION_PREFIX) : 0);
	clause->field = search_field_named((const char *)name.data) ?: &any_annotation;
}

static unsigned read_comparison(struct parser *p)
{
	unsigned orderings = *p->at == '<' ? ORDER_LESS : *p->at == '>' ? ORDER_GREATER : 0;
	if (orderings && *++p->at == '=') {
		orderings |= ORDER_EQUAL;
		p->at++;
	}
	return orderings;
}

static bool read_range(struct bytes text, int64_t now, struct period *period)
{
	const uint8_t *dots = memmem(text.data, text.size, "..", 2);
	struct bytes first = dots ? bytes_clip(text, 0, (size_t)(dots - text.data)) : text;
	struct period last;
	if (!period_parse(first, now, period) ||
	    !period_parse(dots ? bytes_from(text, first.size + 2) : text, now, &last))
		return false;
	period->until = last.until;
	return period->since < period->until;
}

static bool read_period(struct parser *p, struct clause *clause)
{
	enum field_kind kind = clause->field->kind;
	struct period named;
	if (strchr((const char *)clause->value.data,
		   'M')) // folded, six months would be six minutes
		return query_fail(p->query, clause, p->err,
				  "an age has no M; write minutes as 6m, and months as 180d");
	if (kind == FIELD_DATE)
		return read_range(clause->pattern, p->query->now, &clause->period) ||
		       query_fail(p->query, clause, p->err,
				  "date takes a day, a month or a range, the earlier first: "
				  "2026-01-31, 2026-01, 2026-01-01..2026-01-31");
	if (!period_parse(clause->pattern, p->query->now, &named))
		return query_fail(p->query, clause, p->err,
				  "%s takes an age (30m, 12h, 7d, 2w) or a date (2026-01-31, "
				  "2026-01-31T12:00)",
				  clause->key);
	clause->period = ALL_TIME;
	if (kind == FIELD_SINCE)
		clause->period.since = named.since;
	else
		clause->period.until = kind == FIELD_UNTIL ? named.until : named.since;
	return true;
}

static bool is_among(struct bytes pattern, const char *choices)
{
	for (struct bytes rest = bytes_of_string(choices); rest.size > 0;
	     rest = bytes_from(rest, 1))
		if (pattern_matches(pattern, bytes_take_until(&rest, ',')))
			return true;
	return false;
}

bool clause_matches_all(const struct clause *clause)
{
	return (clause->field->kind == FIELD_TEXT || clause->field->kind == FIELD_ID) &&
	       bytes_equal(clause->pattern, bytes_of_string("\xff"));
}

static bool check_value(struct parser *p, struct clause *clause, bool is_absent)
{
	const struct search_field *field = clause->field;
	const char *text = (const char *)clause->pattern.data;
	if (is_absent && clause->key)
		return query_fail(p->query, clause, p->err,
				  "a value must follow the colon, with no space between; to look "
				  "for text that has a colon, quote it");
	if (!clause->key && bytes_trim(clause->pattern).size == 0)
		return query_fail(p->query, clause, p->err, "there is nothing here to look for");
	if (field->choices && !is_among(clause->pattern, field->choices))
		return query_fail(p->query, clause, p->err, "%s is one of: %s", field->name,
				  field->choices);
	if (field->kind == FIELD_GROUP &&
	    (!*text || text[strspn(text, "0123456789")] || strlen(text) > 18))
		return query_fail(p->query, clause, p->err, "group takes a group's id, a number");
	if (field->kind == FIELD_ID && !clause_matches_all(clause) &&
	    !*id_prefix_in(clause->pattern, 1).text)
		return query_fail(p->query, clause, p->err,
				  "id takes a UUID or the start of one; for an annotation of that "
				  "name, write annotation.id");
	if (clause->orderings && (!*text || !pattern_is_exact(clause->pattern)))
		return query_fail(p->query, clause, p->err,
				  "a comparison takes a version, and no *");
	return !field_is_time(field) || read_period(p, clause);
}

// A ticket's "Crash ID: bp-ID" would be taken for a field with no value.
static void skip_label(struct parser *p)
{
	static const char *const labels[] = { "crash id:", "crashid:" };
	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		size_t size = strlen(labels[i]);
		if (strncasecmp(p->at, labels[i], size) == 0 && ends_word(p->at + size)) {
			p->at += size;
			skip_spaces(p);
		}
	}
}

// Taken as text, the brackets of "NOT (a OR b)" would make it match every crash.
static bool opens_group(const char *at, const char *end)
{
	if (*at != '(' || bytes_start_with(bytes_of_string(at), "(anonymous namespace)"))
		return false;
	int depth = 0;
	for (; at < end; at++)
		depth += (*at == '(') - (*at == ')');
	return depth > 0;
}

static bool read_clause(struct parser *p, struct clause *clause)
{
	clause->is_negated = *p->at == '-';
	p->at += clause->is_negated;
	skip_label(p);
	const char *start = p->at;
	read_name(p, clause);
	if (clause->field->kind == FIELD_VERSION)
		clause->orderings = read_comparison(p);
	bool is_absent = ends_word(p->at), is_closed = read_word(p, false);
	clause->end = (size_t)(p->at - p->query->text);
	clause->value = keep_word(p, false);
	clause->pattern = keep_word(p, true);
	if (!is_closed)
		return query_fail(p->query, clause, p->err, "a quote is not closed");
	if (opens_group(start, p->at))
		return query_fail(p->query, clause, p->err,
				  "brackets do not group terms, and OR binds more tightly than a "
				  "space; to look for a bracket, quote it");
	return check_value(p, clause, is_absent);
}

static bool take_keyword(struct parser *p, const char *keyword)
{
	size_t size = strlen(keyword);
	bool is_next = strncmp(p->at, keyword, size) == 0 && ends_word(p->at + size);
	p->at += is_next ? size : 0;
	return is_next;
}

static bool read_clauses(struct parser *p)
{
	struct query *query = p->query;
	struct clause keyword = { 0 }; // the one that awaits a clause, and what it says of it
	for (;;) {
		skip_spaces(p);
		struct clause clause = { .start = (size_t)(p->at - query->text) };
		bool is_or = take_keyword(p, "OR"), is_and = !is_or && take_keyword(p, "AND");
		bool is_not = !is_or && !is_and && take_keyword(p, "NOT");
		if (is_or || is_and || is_not) {
			bool is_misplaced =
				is_not ? keyword.is_negated : keyword.end || !query->count;
			keyword.start = clause.start;
			keyword.end = (size_t)(p->at - query->text);
			keyword.is_alternative |= is_or;
			keyword.is_negated = is_not;
			if (!is_misplaced)
				continue;
			break;
		}
		if (!*p->at)
			break;
		if (!read_clause(p, &clause))
			return false;
		if (query->count == MAX_CLAUSES)
			return query_fail(query, &clause, p->err, "a query has at most %d terms",
					  MAX_CLAUSES);
		clause.is_alternative = keyword.is_alternative;
		clause.is_negated ^= keyword.is_negated;
		query->clauses[query->count++] = clause;
		keyword = (struct clause){ 0 };
	}
	return !keyword.end ||
	       query_fail(query, &keyword, p->err,
			  "a term is missing here; to look for this word, quote it");
}

bool query_parse(const char *text, struct arena *arena, struct query *query, struct error *err)
{
	*query = (struct query){ .text = text, .arena = arena, .now = clock_now() / SECOND };
	if (strlen(text) > MAX_QUERY_SIZE)
		return error_set(err, ERR_INVALID, "a query may be at most %d bytes",
				 MAX_QUERY_SIZE);
	query->clauses = arena_array(arena, MAX_CLAUSES, sizeof *query->clauses);
	struct parser p = { .query = query, .at = text, .err = err };
	bool ok = query->clauses && read_clauses(&p);
	if (arena->failed || p.word.failed || p.folded.failed)
		ok = error_no_memory(err);
	buffer_deinit(&p.word);
	buffer_deinit(&p.folded);
	return ok;
}

// A mistyped name may be anything, such as half of a serial number, so only those built in stay.
const char *query_redacted(const struct query *query)
{
	const char *text = "";
	for (size_t i = 0; i < query->count; i++) {
		const struct clause *clause = &query->clauses[i];
		enum field_kind kind = clause->field->kind;
		bool is_private = kind == FIELD_ANNOTATION || kind == FIELD_ID ||
				  (kind == FIELD_TEXT && !clause_matches_all(clause));
		const char *start = query->text + clause->start, *name = clause->field->name;
		start += *start == '-';
		text = arena_printf(query->arena, "%s%s%s", text,
				    i == 0		     ? ""
				    : clause->is_alternative ? " OR "
							     : " ",
				    clause->is_negated ? "-" : "");
		text = !is_private ? arena_printf(query->arena, "%s%.*s", text,
						  (int)(query->text + clause->end - start), start)
		       : name	   ? arena_printf(query->arena, "%s%s:...", text, name)
				   : arena_printf(query->arena, "%s%s", text,
						  clause->key ? "annotation:..." : "...");
	}
	return text;
}
