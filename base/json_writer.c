#include "base/json_writer.h"

#include "base/text.h"

typedef int8_t block __attribute__((vector_size(16)));

static bool is_plain(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

// Being signed, the bytes past ASCII are below a space too.
static bool are_plain(const uint8_t *first, const uint8_t *second)
{
	uint64_t halves[2];
	memcpy(&halves[0], first, sizeof *halves);
	memcpy(&halves[1], second, sizeof *halves);
	block bytes;
	memcpy(&bytes, halves, sizeof bytes);
	block special = (bytes < 0x20) | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
	memcpy(halves, &special, sizeof halves);
	return (halves[0] | halves[1]) == 0;
}

// How many bytes need no escaping. The last two words may overlap others, to cover the rest.
static size_t plain_length(struct bytes text)
{
	const size_t word = sizeof(uint64_t);
	size_t done = 0;
	while (text.size - done > sizeof(block) &&
	       are_plain(text.data + done, text.data + done + word))
		done += sizeof(block);
	if (text.size >= word && text.size - done <= sizeof(block) &&
	    are_plain(text.data + min_u64(done, text.size - word), text.data + text.size - word))
		return text.size;
	while (done < text.size && is_plain(text.data[done]))
		done++;
	return done;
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

void jw_put_text(struct buffer *out, struct bytes text)
{
	buffer_byte(out, '"');
	while (text.size > 0) {
		size_t done = plain_length(text);
		buffer_append(out, text.data, done);
		if (done < text.size)
			done += append_special(out, bytes_from(text, done));
		text = bytes_from(text, done);
	}
	buffer_byte(out, '"');
}

void jw_key(struct json_writer *w, const char *key)
{
	jw_string(w, NULL, key);
	buffer_byte(w->out, ':');
	w->needs_comma = false;
}

void jw_put_uint(struct buffer *out, uint64_t value)
{
	size_t count = 1;
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		count++;
	uint8_t *digits = buffer_reserve(out, count);
	if (!digits)
		return;
	out->size += count;
	for (; count-- > 0; value /= 10)
		digits[count] = (uint8_t)('0' + value % 10);
}

void jw_put_hex(struct buffer *out, uint64_t value, unsigned digits)
{
	size_t count = max_u64(digits, (67 - (unsigned)__builtin_clzll(value | 1)) / 4);
	uint8_t *at = buffer_reserve(out, strlen("\"0x\"") + 2 * sizeof value);
	if (!at)
		return;
	at = mempcpy(at, "\"0x", 3);
	value <<= 64 - 4 * count;
	text_hex_half(at, (uint32_t)(value >> 32));
	text_hex_half(at + TEXT_HEX_HALF_SIZE, (uint32_t)value);
	at[count] = '"';
	out->size += count + 4;
}

void jw_time(struct json_writer *w, const char *key, int64_t unix_seconds)
{
	char text[TEXT_TIME_SIZE];
	text_time(text, unix_seconds);
	jw_string(w, key, text);
}
