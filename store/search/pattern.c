#include "store/search/pattern.h"

#include <ctype.h>

void append_folded(struct buffer *out, struct bytes text)
{
	uint8_t *room = text.size ? buffer_reserve(out, text.size) : NULL;
	for (size_t i = 0; room && i < text.size; i++)
		room[i] = fold_byte(text.data[i]);
	out->size += room ? text.size : 0;
}

// Each piece between two wildcards takes the first place that it can, so nothing is tried twice.
bool pattern_matches(struct bytes pattern, struct bytes text)
{
	struct bytes piece = pattern_prefix(pattern);
	if (piece.size == pattern.size)
		return bytes_equal(pattern, text);
	if (!bytes_equal(piece, bytes_clip(text, 0, piece.size)))
		return false;
	for (;;) {
		text = bytes_from(text, piece.size);
		pattern = bytes_from(pattern, piece.size + 1);
		piece = pattern_prefix(pattern);
		if (piece.size > text.size)
			return false;
		if (piece.size == pattern.size)
			return bytes_equal(piece, bytes_from(text, text.size - piece.size));
		if (piece.size == 0)
			continue;
		const uint8_t *found = memmem(text.data, text.size, piece.data, piece.size);
		if (!found)
			return false;
		text = bytes_from(text, (size_t)(found - text.data));
	}
}

bool pattern_matches_tail(struct bytes pattern, struct bytes text, const char *separators)
{
	bool is_anchored = pattern_prefix(pattern).size > 0;
	for (size_t i = 1; is_anchored && i < text.size; i++)
		if (text.data[i] == pattern.data[0] && strchr(separators, text.data[i - 1]) &&
		    pattern_matches(pattern, bytes_from(text, i)))
			return true;
	return pattern_matches(pattern, text);
}

static bool splits_word(struct bytes text, size_t at)
{
	return at > 0 && at < text.size && isalnum(text.data[at - 1]) && isalnum(text.data[at]);
}

bool has_phrase(struct bytes phrase, struct bytes text)
{
	for (size_t at = 0; phrase.size > 0 && at < text.size; at++) {
		const uint8_t *found =
			memmem(text.data + at, text.size - at, phrase.data, phrase.size);
		if (!found)
			break;
		at = (size_t)(found - text.data);
		if (!splits_word(text, at) && !splits_word(text, at + phrase.size))
			return true;
	}
	return false;
}

struct bytes without_punctuation(struct bytes text)
{
	static const char *const openers[] = { "(", "[", "{", "<", "'", "`", "‘", "«" };
	static const char *const closers[] = {
		")", "]", "}", ">", "'", "`", "’", "»", ".", ",", ";", "!", "?", "…",
	};
	for (size_t size = 0; size != text.size;) {
		size = text.size;
		for (size_t i = 0; i < COUNT_OF(openers); i++)
			if (bytes_start_with(text, openers[i]))
				text = bytes_from(text, strlen(openers[i]));
		for (size_t i = 0; i < COUNT_OF(closers); i++)
			text = bytes_without_suffix(text, closers[i]);
	}
	return text;
}
