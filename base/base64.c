#include "base/base64.h"

static int digit_value(uint8_t c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	return c == '+' || c == '-' ? 62 : c == '/' || c == '_' ? 63 : -1;
}

bool base64_decode(struct arena *arena, struct bytes text, struct bytes *decoded)
{
	uint8_t *out = arena_array(arena, text.size / 4 + 1, 3);
	size_t size = 0;
	unsigned held = 0, held_bits = 0;
	for (size_t i = 0; i < text.size && out; i++) {
		uint8_t c = text.data[i];
		int value = digit_value(c);
		if (c == '=')
			held_bits = 0;
		if (c == '=' || c == '\n' || c == '\r' || c == ' ')
			continue;
		if (value < 0)
			return false;
		held = held << 6 | (unsigned)value;
		held_bits += 6;
		if (held_bits >= 8)
			out[size++] = (uint8_t)(held >> (held_bits -= 8));
	}
	*decoded = (struct bytes){ out, size };
	return out != NULL;
}
