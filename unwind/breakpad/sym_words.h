// Taking a Breakpad symbol file's text apart. Each function steps over what it takes. No state.
#pragma once

#include "base/bytes.h"

static inline bool is_space(uint8_t c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static inline int hex_digit(uint8_t c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static inline struct bytes skip_spaces(struct bytes text)
{
	size_t count = 0;
	while (count < text.size && is_space(text.data[count]))
		count++;
	return bytes_from(text, count);
}

// Without its ending, of whichever system.
static inline struct bytes take_line(struct bytes *text)
{
	struct bytes line = bytes_take_until(text, '\n');
	while (line.size > 0 && is_space(line.data[line.size - 1]))
		line.size--;
	return line;
}

// Returns how many there were.
static inline size_t skip_blank_lines(struct bytes *text)
{
	size_t count = 0;
	for (struct bytes rest; rest = skip_spaces(*text), bytes_start_with(rest, "\n"); count++)
		*text = bytes_from(rest, 1);
	return count;
}

static inline struct bytes take_filled_line(struct bytes *text)
{
	skip_blank_lines(text);
	return take_line(text);
}

// Empty at the end of the line.
static inline struct bytes take_word(struct bytes *line)
{
	struct bytes rest = skip_spaces(*line);
	size_t size = 0;
	while (size < rest.size && !is_space(rest.data[size]))
		size++;
	*line = bytes_from(rest, size);
	return bytes_clip(rest, 0, size);
}

static inline bool word_is(struct bytes word, const char *text)
{
	return bytes_equal(word, bytes_of_string(text));
}

// Takes nothing unless that word is next.
static inline bool take_keyword(struct bytes *line, const char *keyword)
{
	struct bytes rest = *line;
	if (!word_is(take_word(&rest), keyword))
		return false;
	*line = rest;
	return true;
}

// Whether the whole word is a number that fits.
static inline bool word_to_number(struct bytes word, unsigned radix, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < word.size; i++) {
		unsigned digit = (unsigned)hex_digit(word.data[i]);
		if (digit >= radix || __builtin_mul_overflow(*value, radix, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return word.size > 0;
}
