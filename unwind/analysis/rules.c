#include "unwind/analysis/rules.h"

#include "base/embed.h"
#include "base/text.h"

#include <ctype.h>
#include <endian.h>
#include <stdio.h>

#define MAX_RULES 10000
#define MAX_PATTERN_SIZE 256
#define MODULE_MARK "module:"
#define ALL_SYSTEMS 0xff
#define CASE_BIT 0x20
#define CHAIN_BITS 9
#define QUOTED(text) (int)utf8_prefix(text, 80).size, (text).size ? (const char *)(text).data : ""

// A pattern is chained by as many of its first bytes as it fixes, out of these.
static const size_t chain_key_sizes[] = { 6, 3, 1, 0 };

EMBED(built_in_rules, "unwind/analysis/grouping.rules");

static const char *const action_names[] = {
	[ACTION_KEEP] = "keep",
	[ACTION_PREFIX] = "prefix",
	[ACTION_HELPER] = "helper",
	[ACTION_MACHINERY] = "machinery",
};

struct grouping_rules {
	VECTOR(struct grouping_rule) all;
	// Patterns that start alike form a chain, so that a name meets few. These are the last of
	// each.
	uint16_t function_chains[1 << CHAIN_BITS], module_chains[1 << CHAIN_BITS];
	struct arena arena; // holds the operator's patterns
};

struct parser {
	struct grouping_rules *rules;
	const char *file;
	struct grouping_rule rule; // all but the pattern of the next one
	struct buffer plain;
	struct error *err;
};

const char *action_name(enum action action)
{
	return action_names[action];
}

// Matching

static uint64_t head_of(struct bytes text)
{
	uint64_t head = 0;
	if (text.size > 0)
		memcpy(&head, text.data, min_u64(text.size, sizeof head));
	return head;
}

// A star stands for any text. Only the latest star is ever retried, which bounds the work.
static bool matches(struct bytes pattern, struct bytes text, bool ignores_case, uint64_t *steps)
{
	size_t p = 0, t = 0, after_star = 0, retry = 0;
	for (; t < text.size; ++*steps) {
		int wanted = p < pattern.size ? pattern.data[p] : -1;
		if (wanted == '*') {
			after_star = ++p;
			retry = t;
			if (p == pattern.size)
				return true;
		} else if (wanted == text.data[t] ||
			   (ignores_case && tolower(wanted) == tolower(text.data[t]))) {
			p++, t++;
		} else if (after_star) {
			p = after_star;
			t = ++retry;
		} else {
			return false;
		}
	}
	while (p < pattern.size && pattern.data[p] == '*')
		p++;
	return p == pattern.size;
}

static size_t chain_of(uint64_t head, size_t key_size)
{
	uint64_t folded = le64toh(head) | CASE_BIT * UINT64_C(0x0101010101010101);
	uint64_t key = folded & ((UINT64_C(1) << 8 * key_size) - 1);
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CHAIN_BITS);
}

static const struct grouping_rule *match_in_chain(const struct grouping_rules *rules,
						  uint16_t number, enum system system,
						  struct bytes name, uint64_t head, uint64_t *steps)
{
	while (number) {
		const struct grouping_rule *rule = &rules->all.items[number - 1];
		++*steps;
		if (!((head ^ rule->head) & rule->head_mask) && (rule->systems >> system & 1) &&
		    matches(rule->pattern, name, rule->is_for_module, steps))
			return rule;
		number = rule->earlier;
	}
	return NULL;
}

static const struct grouping_rule *match_in_chains(const struct grouping_rules *rules,
						   const uint16_t *chains, enum system system,
						   struct bytes name, uint64_t *steps)
{
	if (name.size == 0)
		return NULL;
	const struct grouping_rule *found = NULL;
	uint64_t head = head_of(name);
	for (size_t i = 0; i < COUNT_OF(chain_key_sizes); i++) {
		uint16_t last = chains[chain_of(head, chain_key_sizes[i])];
		found = rule_that_decides(found,
					  match_in_chain(rules, last, system, name, head, steps));
	}
	return found;
}

const struct grouping_rule *rules_match_function(const struct grouping_rules *rules,
						 enum system system, struct bytes function,
						 uint64_t *steps)
{
	return match_in_chains(rules, rules->function_chains, system, function, steps);
}

const struct grouping_rule *rules_match_module(const struct grouping_rules *rules,
					       enum system system, const struct module *module,
					       uint64_t *steps)
{
	struct bytes file = bytes_of_string(module ? text_base_name(module->path) : "");
	return match_in_chains(rules, rules->module_chains, system,
			       bytes_clip(file, 0, UNSPOOL_MAX_TRAIT_SIZE), steps);
}

// Parsing

PRINTF_LIKE(2, 3) static bool mistake(struct parser *p, const char *format, ...)
{
	char cause[sizeof p->err->message];
	va_list args;
	va_start(args, format);
	vsnprintf(cause, sizeof cause, format, args);
	va_end(args);
	return error_set(p->err, ERR_INVALID, "%s:%u: %s", p->file, p->rule.line, cause);
}

// Takes the next word, in which quotes keep spaces. It is empty at the end, and at a comment.
static struct bytes take_word(struct bytes *line)
{
	while (line->size > 0 && isspace(line->data[0]))
		*line = bytes_from(*line, 1);
	size_t size = 0;
	for (bool is_quoted = false;
	     size < line->size && line->data[0] != '#' && (is_quoted || !isspace(line->data[size]));
	     size++)
		is_quoted ^= line->data[size] == '"';
	struct bytes word = bytes_clip(*line, 0, size);
	*line = bytes_from(*line, size);
	return word;
}

static bool read_section(struct parser *p, struct bytes word, struct bytes rest)
{
	static const char *const sections[] = {
		[SYSTEM_LINUX] = "[linux]",
		[SYSTEM_WINDOWS] = "[windows]",
		[SYSTEM_APPLE] = "[apple]",
	};
	p->rule.systems = bytes_equal(word, bytes_of_string("[all]")) ? ALL_SYSTEMS : 0;
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (bytes_equal(word, bytes_of_string(sections[i])))
			p->rule.systems = (uint8_t)(1u << i);
	return (p->rule.systems && take_word(&rest).size == 0) ||
	       mistake(p, "a section is [all], [linux], [windows] or [apple], alone on its line");
}

// ACTION, or ACTION(DIAGNOSIS).
static bool read_action(struct parser *p, struct bytes word)
{
	bool has_cause = memchr(word.data, '(', word.size);
	struct bytes action = bytes_take_until(&word, '('), cause = bytes_without_suffix(word, ")");
	p->rule.action = p->rule.cause = 0;
	while (!bytes_equal(action, bytes_of_string(action_names[p->rule.action])))
		if (++p->rule.action == COUNT_OF(action_names))
			return mistake(p,
				       "\"%.*s\" is no action: start the line with machinery, "
				       "helper, prefix or keep",
				       QUOTED(action));
	if (has_cause && cause.size == word.size)
		return mistake(p, "a diagnosis ends with \")\", as in machinery(assertion)");
	while (has_cause && !bytes_equal(cause, bytes_of_string(cause_name(p->rule.cause))))
		if (++p->rule.cause == CAUSE_COUNT)
			return mistake(p,
				       "\"%.*s\" is no kind of diagnosis: use one such as "
				       "assertion, panic or out_of_memory",
				       QUOTED(cause));
	return true;
}

// Word processors and chat programs put these in, and no function's name starts with one.
static bool starts_with_curly_quote(struct bytes text)
{
	static const char *const quotes[] = { "\u2018", "\u2019", "\u201c", "\u201d", "\u201e" };
	for (size_t i = 0; i < COUNT_OF(quotes); i++)
		if (bytes_start_with(text, quotes[i]))
			return true;
	return false;
}

static bool check_text(struct parser *p, struct bytes pattern)
{
	if (pattern.size == 0)
		return mistake(p, "a pattern is empty; write no space after " MODULE_MARK);
	if (pattern.size > MAX_PATTERN_SIZE)
		return mistake(p, "a pattern is longer than %d bytes; end it with a star",
			       MAX_PATTERN_SIZE);
	if (starts_with_curly_quote(pattern))
		return mistake(p, "a pattern starts with a curly quote; use straight ones");
	for (size_t at = 0, size; at < pattern.size; at += size) {
		size = utf8_character_size(bytes_from(pattern, at));
		if (size == 0 || iscntrl(pattern.data[at]))
			return mistake(p, "a pattern is not plain UTF-8 text");
	}
	return true;
}

// An operator is apt to paste a name from a backtrace, which as it stands would match nothing.
static bool tidy_pattern(struct parser *p, struct grouping_rule *rule)
{
	struct bytes pattern = rule->pattern;
	if (!check_text(p, pattern))
		return false;
	if (rule->is_for_module && memchr(pattern.data, '/', pattern.size))
		return mistake(p, "a module goes by its file's name, without folders");
	if (!rule->is_for_module) {
		if (pattern.data[pattern.size - 1] == ',' && !bytes_start_with(pattern, "operator"))
			return mistake(p,
				       "\"%.*s\": part patterns with spaces, and quote one that "
				       "has a space in it",
				       QUOTED(pattern));
		p->plain.size = 0;
		unspool_plain_name(&p->plain, pattern);
		pattern = buffer_bytes(&p->plain);
	}
	rule->pattern = bytes_of_string(arena_string(&p->rules->arena, pattern));
	return true;
}

static void add_rule(struct grouping_rules *rules, struct grouping_rule rule, size_t fixed_size)
{
	_Static_assert(MAX_RULES <= UINT16_MAX, "a rule's number has 16 bits");
	uint16_t *chains = rule.is_for_module ? rules->module_chains : rules->function_chains;
	const size_t *key_size = chain_key_sizes;
	while (*key_size > fixed_size)
		key_size++;
	uint16_t *last = &chains[chain_of(rule.head, *key_size)];
	rule.number = (uint16_t)(rules->all.count + 1);
	rule.earlier = *last;
	if (vector_push(&rules->all, rule))
		*last = rule.number;
}

static bool read_pattern(struct parser *p, struct bytes word)
{
	struct grouping_rule rule = p->rule;
	rule.is_for_module = bytes_start_with(word, MODULE_MARK) &&
			     !bytes_start_with(word, MODULE_MARK ":"); // a namespace of that name
	rule.pattern = bytes_from(word, rule.is_for_module ? strlen(MODULE_MARK) : 0);
	if (bytes_start_with(rule.pattern, "\"")) {
		struct bytes inside = bytes_from(rule.pattern, 1);
		rule.pattern = bytes_without_suffix(inside, "\"");
		if (rule.pattern.size == inside.size)
			return mistake(p, "a quoted pattern must end with its closing quote");
	}
	if (!rule.is_built_in && !tidy_pattern(p, &rule))
		return false;
	if (p->rules->all.count == MAX_RULES)
		return mistake(p, "there are more than %d patterns; join some with stars",
			       MAX_RULES);
	struct bytes rest = rule.pattern, fixed = bytes_take_until(&rest, '*');
	rule.head = head_of(fixed);
	memset(&rule.head_mask, rule.is_for_module ? ~CASE_BIT : 0xff,
	       min_u64(fixed.size, sizeof rule.head_mask));
	add_rule(p->rules, rule, fixed.size);
	return true;
}

static bool read_line(struct parser *p, struct bytes line)
{
	struct bytes first = take_word(&line);
	if (first.size == 0)
		return true;
	if (first.data[0] == '[')
		return read_section(p, first, line);
	if (!read_action(p, first))
		return false;
	struct bytes word = take_word(&line);
	if (word.size == 0)
		return mistake(p, "%.*s needs a function's name after it, or " MODULE_MARK "NAME",
			       QUOTED(first));
	for (; word.size > 0; word = take_word(&line))
		if (!read_pattern(p, word))
			return false;
	return true;
}

static bool read_rules(struct parser *p, struct bytes text, const char *file, bool is_built_in)
{
	p->file = file;
	p->rule = (struct grouping_rule){ .systems = ALL_SYSTEMS, .is_built_in = is_built_in };
	if (text.size > UNSPOOL_MAX_RULES_SIZE)
		return error_set(p->err, ERR_LIMIT, "%s: rules may take at most 1 MiB", file);
	text = text_unmarked(text);
	if (text.size > 0 && memchr(text.data, '\0', text.size))
		return error_set(p->err, ERR_INVALID,
				 "%s: this is UTF-16, or no text at all; save it as UTF-8", file);
	char line_end = text.size > 0 && memchr(text.data, '\n', text.size) ? '\n' : '\r';
	while (text.size > 0) {
		p->rule.line++;
		if (!read_line(p, bytes_take_until(&text, line_end)))
			return false;
	}
	return true;
}

struct grouping_rules *unspool_parse_rules(struct bytes text, const char *file, struct error *err)
{
	struct parser p = { .rules = calloc(1, sizeof *p.rules), .err = err };
	if (!p.rules) {
		error_no_memory(err);
		return NULL;
	}
	bool ok = read_rules(&p, bytes_of_string(built_in_rules), "built-in", true) &&
		  read_rules(&p, text, file, false);
	if (ok && (p.plain.failed || p.rules->all.failed || p.rules->arena.failed))
		ok = error_no_memory(err);
	buffer_deinit(&p.plain);
	if (ok)
		return p.rules;
	unspool_free_rules(p.rules);
	return NULL;
}

void unspool_free_rules(struct grouping_rules *rules)
{
	if (!rules)
		return;
	vector_deinit(&rules->all);
	arena_deinit(&rules->arena);
	free(rules);
}
