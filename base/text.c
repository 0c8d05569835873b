#include "base/text.h"

#include "base/cursor.h"
#include "base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

static size_t utf8_encode(char *out, uint32_t code)
{
	size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	for (size_t i = size - 1; i > 0; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(size == 1 ? code : 0xff00u >> size | code);
	return size;
}

size_t utf8_character_size(struct bytes text)
{
	uint32_t code;
	return utf8_decode(text, &code);
}

size_t utf8_length(const char *text)
{
	size_t length = 0;
	for (; *text; text++)
		length += (*text & 0xc0) != 0x80;
	return length;
}

struct bytes utf8_prefix(struct bytes text, size_t limit)
{
	if (text.size <= limit)
		return text;
	for (int i = 0; i < 3 && limit > 0 && (text.data[limit] & 0xc0) == 0x80; i++)
		limit--;
	return bytes_clip(text, 0, limit);
}

static bool moves_the_cursor(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static void append_valid(struct buffer *out, struct bytes text, bool escape_controls)
{
	while (text.size > 0) {
		size_t plain = 0;
		while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~')
			plain++;
		buffer_append(out, text.data, plain);
		text = bytes_from(text, plain);
		if (text.size == 0)
			return;
		uint32_t code;
		size_t size = utf8_decode(text, &code);
		if (size == 0)
			buffer_text(out, UTF8_REPLACEMENT);
		else if (escape_controls && moves_the_cursor(code))
			buffer_printf(out, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
		else
			buffer_append(out, text.data, size);
		text = bytes_from(text, max_u64(size, 1));
	}
}

void text_append_repaired(struct buffer *out, struct bytes text)
{
	append_valid(out, text, false);
}

void text_append_printable(struct buffer *out, struct bytes text)
{
	append_valid(out, text, true);
}

const char *text_from_utf16(struct arena *arena, struct bytes utf16, bool big_endian)
{
	char *text = arena_array(arena, utf16.size / 2 + 1, 3);
	if (!text)
		return "";
	char *end = text;
	struct cursor c = cursor_over(utf16, big_endian);
	for (uint32_t code; (code = cursor_u16(&c)) != 0;) {
		if ((code & 0xf800) == 0xd800) {
			struct cursor ahead = c;
			uint32_t low = cursor_u16(&ahead);
			bool paired = code < 0xdc00 && (low & 0xfc00) == 0xdc00;
			code = paired ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : 0xfffd;
			if (paired)
				c = ahead;
		}
		end += utf8_encode(end, code);
	}
	return text;
}

const char *text_hex(struct arena *arena, struct bytes data)
{
	char *text = arena_array(arena, data.size + 1, 2);
	if (!text)
		return "";
	for (size_t i = 0; i < data.size; i++) {
		text[2 * i] = "0123456789abcdef"[data.data[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[data.data[i] & 15];
	}
	return text;
}

bool text_parse_hex(const char *text, uint64_t *value)
{
	char *end;
	errno = 0;
	*value = strtoull(text, &end, 16);
	return isxdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	const char *backslash = strrchr(name, '\\');
	return backslash ? backslash + 1 : name;
}

void text_time(char out[TEXT_TIME_SIZE], int64_t unix_seconds)
{
	time_t seconds = unix_seconds;
	struct tm utc;
	if (!gmtime_r(&seconds, &utc) || !strftime(out, TEXT_TIME_SIZE, "%FT%TZ", &utc))
		out[0] = '\0';
}
