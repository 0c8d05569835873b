#include "base/json_writer.h"

#include "base/text.h"

static bool is_plain(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

// Appends the first character of `text`, which is not plain ASCII, and returns its length.
static size_t append_special(struct buffer *out, struct bytes text)
{
	uint8_t byte = text.data[0];
	size_t size = utf8_character_size(text);
	if (size == 0)
		buffer_text(out, UTF8_REPLACEMENT);
	else if (size == 2 && byte == 0xc2 && text.data[1] < 0xa0) // terminals obey C1 controls too
		buffer_printf(out, "\\u%04x", text.data[1]);
	else if (size > 1)
		buffer_append(out, text.data, size);
	else if (byte == '"' || byte == '\\')
		buffer_append(out, (uint8_t[]){ '\\', byte }, 2);
	else if (byte == '\n')
		buffer_text(out, "\\n");
	else
		buffer_printf(out, "\\u%04x", byte);
	return max_u64(size, 1);
}

void jw_text(struct json_writer *w, const char *key, struct bytes text)
{
	jw_begin_value(w, key, text.size + 2);
	buffer_byte(w->out, '"');
	while (text.size > 0) {
		size_t done = 0;
		while (done < text.size && is_plain(text.data[done]))
			done++;
		buffer_append(w->out, text.data, done);
		if (done < text.size)
			done += append_special(w->out, bytes_from(text, done));
		text = bytes_from(text, done);
	}
	buffer_byte(w->out, '"');
}

void jw_string(struct json_writer *w, const char *key, const char *text)
{
	if (text)
		jw_text(w, key, bytes_of_string(text));
	else
		jw_null(w, key);
}

void jw_key(struct json_writer *w, const char *key)
{
	jw_string(w, NULL, key);
	buffer_byte(w->out, ':');
	w->needs_comma = false;
}

void jw_uint(struct json_writer *w, const char *key, uint64_t value)
{
	uint8_t digits[20];
	size_t first = sizeof digits;
	do
		digits[--first] = (uint8_t)('0' + value % 10);
	while (value /= 10);
	jw_raw(w, key, (struct bytes){ digits + first, sizeof digits - first });
}

void jw_hex(struct json_writer *w, const char *key, uint64_t value, unsigned digits)
{
	size_t count = max_u64(digits, (67 - (unsigned)__builtin_clzll(value | 1)) / 4);
	uint8_t *at = jw_begin_value(w, key, count + 4);
	if (!at)
		return;
	at = mempcpy(at, "\"0x", 3);
	for (size_t i = count; i-- > 0; value >>= 4)
		at[i] = (uint8_t) "0123456789abcdef"[value & 15];
	at[count] = '"';
	w->out->size += count + 4;
}

void jw_time(struct json_writer *w, const char *key, int64_t unix_seconds)
{
	char text[TEXT_TIME_SIZE];
	text_time(text, unix_seconds);
	jw_string(w, key, text);
}
