#include "unwind/report/key_mask.h"

#include "base/bytes.h"

#include <ctype.h>
#include <string.h>

#define MIN_KEY_SIZE 8
#define LONG_KEY_SIZE 16 // a shorter one may well be a user's name
#define MAX_DSN_SIZE 512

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

// A DSN ends in its project's number.
static bool ends_in_number(const char *url)
{
	size_t end = 0, start;
	while (end < MAX_DSN_SIZE && url[end] && !strchr(" \t\r\n\"'?#,;", url[end]))
		end++;
	for (start = end; start > 0 && isdigit((unsigned char)url[start - 1]);)
		start--;
	return start > 0 && start < end && url[start - 1] == '/';
}

// KEY@HOST, or in the older form KEY:SECRET@HOST.
static void mask_user(char *user)
{
	size_t size = key_size(user);
	size_t end = size + (user[size] == ':' ? 1 + key_size(user + size + 1) : 0);
	if (user[end] == '@' &&
	    (size >= LONG_KEY_SIZE || (size >= MIN_KEY_SIZE && ends_in_number(user + end))))
		memset(user, '*', end);
}

void mask_keys(char *text)
{
	static const char *const routes[] = { "/submit", "/minidump", "/envelope",
					      "/api/v1/crashes" };
	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		char *route = strstr(text, routes[i]);
		mask_after(route, "?key=");
		mask_after(route, "&key=");
	}
	mask_after(text, "sentry_key=");
	for (char *at = text; (at = strstr(at, "://"));)
		mask_user(at += strlen("://"));
}
