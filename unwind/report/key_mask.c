#include "unwind/report/key_mask.h"

#include <ctype.h>
#include <string.h>

#define MIN_KEY_SIZE 8
#define MIN_DSN_KEY_SIZE 16 // a shorter one is more likely a user's name

static size_t key_size(const char *text)
{
	size_t size = 0;
	while (isalnum((unsigned char)text[size]))
		size++;
	return size;
}

static void mask_after(char *text, const char *label)
{
	for (char *at = text; at && (at = strstr(at, label));) {
		at += strlen(label);
		size_t size = key_size(at);
		if (size >= MIN_KEY_SIZE)
			memset(at, '*', size);
	}
}

void mask_keys(char *text)
{
	char *route = strstr(text, "/submit") ?: strstr(text, "/api/v1/crashes");
	mask_after(route, "?key=");
	mask_after(route, "&key=");
	mask_after(text, "sentry_key=");
	for (char *at = text; (at = strstr(at, "://"));) {
		at += strlen("://");
		size_t size = key_size(at);
		if (size >= MIN_DSN_KEY_SIZE && at[size] == '@')
			memset(at, '*', size);
	}
}
