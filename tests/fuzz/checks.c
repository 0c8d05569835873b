#include "base/text.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

void broken(const char *file, int line, const char *promise)
{
	fprintf(stderr, "%s:%d: ERROR: required: %s\n", file, line, promise);
	abort();
}

void require_json(struct bytes text)
{
	json_error_t error;
	json_t *parsed = json_loadb(
		(const char *)text.data, text.size,
		JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
	if (!parsed)
		broken(__FILE__, __LINE__, error.text);
	json_decref(parsed);
}

void require_utf8(const char *text)
{
	for (struct bytes rest = bytes_of_string(text ?: ""); rest.size > 0;) {
		size_t size = utf8_character_size(rest);
		require(size > 0);
		rest = bytes_from(rest, size);
	}
}

void require_fair_refusal(const struct error *err)
{
	require(err->code != ERR_NONE && err->message[0]);
	require(err->code != ERR_NO_MEMORY);
}
