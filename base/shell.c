#include "base/shell.h"

#define HARMLESS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@"

void shell_append_word(struct buffer *out, const char *text)
{
	if (*text && text[strspn(text, HARMLESS)] == '\0') {
		buffer_text(out, text);
		return;
	}
	buffer_byte(out, '\'');
	for (; *text; text++) {
		if (*text == '\'')
			buffer_text(out, "'\\''");
		else
			buffer_byte(out, (uint8_t)*text);
	}
	buffer_byte(out, '\'');
}
