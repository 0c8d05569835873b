// What people type, and what compilers call things.
#include "api/target.h"
#include "store/search/pattern.h"
#include "store/search/query.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/analysis/rules.h"
#include "unwind/symbols/demangle.h"

static void match(const struct clause *clause, struct bytes text)
{
	bool is_whole = pattern_matches(clause->pattern, text);
	if (pattern_is_exact(clause->pattern))
		require(is_whole == bytes_equal(clause->pattern, text));
	require(pattern_matches_tail(clause->pattern, text, ":.") || !is_whole || text.size == 0);
	has_phrase(clause->pattern, text);
	require(without_punctuation(text).size <= text.size);
}

// The first member is the query, as a request's is once it has been cleaned. Its terms are tried on
// the last.
void fuzz_query(const struct input *input)
{
	struct arena arena = { 0 };
	struct query query;
	struct error err;
	const char *text = clean_text(&arena, input->members[0].contents);
	if (query_parse(text, &arena, &query, &err)) {
		require(query.count <= MAX_CLAUSES);
		require_utf8(query_redacted(&query));
		for (const struct clause *c = query.clauses; c && c < query.clauses + query.count;
		     c++) {
			require(c->field && c->start < c->end && c->end <= strlen(text));
			clause_matches_all(c);
			names_are_close(c->key ?: "", "version");
			match(c, input->members[input->count - 1].contents);
		}
	} else {
		require_fair_refusal(&err);
		require(query.mistake_start + query.mistake_length <= strlen(text) + 1);
	}
	arena_deinit(&arena);
}

// The first member is a function's name, and any second is grouping rules to judge it by.
void fuzz_names(const struct input *input)
{
	struct buffer demangled = { 0 }, plain = { 0 };
	struct arena arena = { 0 };
	const char *symbol = arena_string(&arena, input->members[0].contents);
	append_demangled(&demangled, name_without_suffixes(symbol));
	require(demangled.size <= UNSPOOL_MAX_NAME_SIZE);
	struct bytes name = exact_copy(buffer_bytes(&demangled));
	unspool_plain_name(&plain, name);
	free_copy(name);

	struct error err;
	struct grouping_rules *rules =
		input->count > 1 ? unspool_parse_rules(input->members[1].contents, "rules", &err)
				 : NULL;
	if (rules) {
		uint64_t steps = 0;
		name = exact_copy(buffer_bytes(&plain));
		rules_match_function(rules, SYSTEM_LINUX, name, &steps);
		rules_match_module(rules, SYSTEM_WINDOWS, &(struct module){ .path = symbol },
				   &steps);
		free_copy(name);
	} else if (input->count > 1) {
		require_fair_refusal(&err);
	}
	unspool_free_rules(rules);
	buffer_deinit(&demangled);
	buffer_deinit(&plain);
	arena_deinit(&arena);
}
