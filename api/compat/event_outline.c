#include "api/compat/event_outline.h"

#include "base/cursor.h"

#include <ctype.h>
#include <jansson.h>

static void read_in_string(struct event_outline *outline, uint8_t byte)
{
	struct event_string *string = &outline->current;
	if (string->size < sizeof string->data)
		string->data[string->size++] = byte;
	outline->in_string = byte != '"' || outline->is_escaped;
	outline->is_escaped = byte == '\\' && !outline->is_escaped;
	if (outline->in_string || outline->depth != 1)
		return;
	if (!outline->in_value)
		outline->in_release = bytes_equal((struct bytes){ string->data, string->size },
						  bytes_of_string("\"release\""));
	else if (outline->in_release)
		outline->release = *string;
}

static void read_between_strings(struct event_outline *outline, uint8_t byte)
{
	if (outline->depth == 0 && (byte != '{' || outline->has_closed)) {
		outline->has_stray_text |= !isspace(byte);
	} else if (byte == '"') {
		outline->in_string = true;
		outline->current.data[0] = byte;
		outline->current.size = 1;
	} else if (byte == '{' || byte == '[') {
		outline->depth++;
	} else if (byte == '}' || byte == ']') {
		outline->has_closed = --outline->depth == 0;
	} else if (outline->depth == 1 && (byte == ':' || byte == ',')) {
		outline->in_value = byte == ':';
	}
}

void event_outline_feed(struct event_outline *outline, struct bytes piece)
{
	for (struct cursor c = cursor_over(piece, false); cursor_more(&c);)
		if (outline->in_string)
			read_in_string(outline, cursor_u8(&c));
		else
			read_between_strings(outline, cursor_u8(&c));
}

bool event_outline_is_whole(const struct event_outline *outline)
{
	return outline->has_closed && !outline->has_stray_text;
}

// A name may start with an @ of its own.
const char *event_outline_product(const struct event_outline *outline, struct arena *arena)
{
	json_t *value = json_loadb((const char *)outline->release.data, outline->release.size,
				   JSON_DECODE_ANY, NULL);
	const char *release = json_string_value(value) ?: "";
	const char *at = *release ? strchr(release + 1, '@') : NULL;
	const char *name = at ? arena_printf(arena, "%.*s", (int)(at - release), release) : NULL;
	json_decref(value);
	return name;
}
