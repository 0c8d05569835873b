#include "unwind/snapshot/json_text.h"

#include "base/cursor.h"
#include "base/text.h"
#include "unwind/include/engine.h"

#define MAX_NESTING 128

// Enough for the most threads and mappings that are kept. jansson takes some 300 bytes for "{},".
#define MAX_VALUES 3000000
#define CONTAINER_COST 3

const struct json_rules json_snapshot_rules = { "JSON snapshot", .max_nesting = 32 };
const struct json_rules sentry_event_rules = { "Sentry event", MAX_NESTING, .may_round = true };
const struct json_rules firefox_extra_rules = { "list of annotations", MAX_NESTING,
						.may_round = true };

// The shape of a document, found without parsing it.
struct outline {
	size_t values, deepest;
	bool ends_early;
	// The last place where a cut leaves only whole values, and what would then close them.
	size_t whole_size, open_count;
	char closers[MAX_NESTING];
};

static void skip_string(struct cursor *c)
{
	for (uint8_t byte; cursor_more(c) && (byte = cursor_u8(c)) != '"';)
		if (byte == '\\')
			cursor_u8(c);
}

static struct outline outline_of(struct bytes text)
{
	struct outline outline = { 0 };
	char closers[MAX_NESTING] = { 0 };
	size_t depth = 0;
	for (struct cursor c = cursor_over(text, false); cursor_more(&c) && depth < MAX_NESTING;) {
		uint8_t byte = cursor_u8(&c);
		bool closes = (byte == '}' || byte == ']') && depth > 0;
		if (byte == '"') {
			skip_string(&c);
		} else if (byte == '{' || byte == '[') {
			closers[depth++] = byte == '{' ? '}' : ']';
			outline.deepest = max_u64(outline.deepest, depth);
			outline.values += CONTAINER_COST;
		} else if (byte == ',' || closes) {
			depth -= closes;
			outline.values += !closes;
			outline.whole_size = c.pos - !closes;
			outline.open_count = depth;
			memcpy(outline.closers, closers, depth);
		}
	}
	outline.ends_early = depth > 0 && outline.whole_size > 0;
	return outline;
}

size_t json_text_count_values(struct bytes text)
{
	struct outline outline = outline_of(text);
	return outline.deepest < MAX_NESTING ? outline.values : CONTAINER_COST * text.size;
}

static json_t *parse(struct buffer *text, const struct json_rules *rules, struct error *err)
{
	json_error_t where;
	json_t *root = json_loadb(buffer_string(text), text->size, JSON_ALLOW_NUL, &where);
	if (!root && rules->may_round && json_error_code(&where) == json_error_numeric_overflow)
		root = json_loadb(buffer_string(text), text->size,
				  JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &where);
	if (text->failed || (!root && json_error_code(&where) == json_error_out_of_memory)) {
		json_decref(root);
		error_no_memory(err);
		return NULL;
	}
	if (!root)
		error_set(err,
			  strstr(buffer_string(text), "\"arch\"") ? ERR_MALFORMED : ERR_WRONG_KIND,
			  "this is not valid JSON: %s, at line %d, column %d%s", where.text,
			  where.line, where.column,
			  json_error_code(&where) == json_error_numeric_overflow
				  ? "; write large numbers as hex strings"
				  : "");
	return root;
}

json_t *json_text_parse(struct bytes text, const struct json_rules *rules,
			struct warnings *warnings, struct error *err)
{
	if (text.size > UNSPOOL_MAX_JSON_SNAPSHOT_SIZE) {
		error_set(err, ERR_LIMIT, "a %s may be 64 MiB at most; send a minidump instead",
			  rules->what);
		return NULL;
	}
	text = text_unmarked(text);
	struct outline outline = outline_of(text);
	if (outline.values > MAX_VALUES || outline.deepest >= rules->max_nesting) {
		error_set(err, ERR_LIMIT, "a %s may hold %d values at most, nested under %u deep",
			  rules->what, MAX_VALUES, rules->max_nesting);
		return NULL;
	}

	struct buffer mended = { 0 };
	text_append_repaired(&mended, text);
	json_t *root = parse(&mended, rules, err);
	if (!root && outline.ends_early) {
		mended.size = 0;
		text_append_repaired(&mended, bytes_clip(text, 0, outline.whole_size));
		while (outline.open_count > 0)
			buffer_byte(&mended, (uint8_t)outline.closers[--outline.open_count]);
		root = parse(&mended, rules, &(struct error){ 0 });
		warn(warnings, "the %s is cut short at %zu bytes; check that it was copied whole",
		     rules->what, text.size);
	}
	buffer_deinit(&mended);
	return root;
}

struct bytes spelling_of(const json_t *value, struct arena *arena)
{
	if (json_is_string(value))
		return text_of(value);
	char *spelled = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
	const char *copy = arena_string(arena, bytes_of_string(spelled ?: ""));
	free(spelled);
	return bytes_of_string(copy);
}
