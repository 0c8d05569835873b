#include "store/search/pattern.h"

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
