#include "store/search/fields.h"

#define BOOLEAN "true, false"

const struct search_field search_fields[] = {
	{ "product", FIELD_PRODUCT, "the product's name", NULL },
	{ "version", FIELD_VERSION, "its version; also >=, >, <= and <", NULL },
	{ "signature", FIELD_SIGNATURE, "a group's signature, or one of its parts", NULL },
	{ "function", FIELD_TRAIT, "a function on the crashing thread's stack", NULL },
	{ "module", FIELD_TRAIT, "a module on the crashing thread's stack", NULL },
	{ "signal", FIELD_TRAIT, "the signal or exception, such as SIGSEGV", NULL },
	{ "reason", FIELD_TRAIT, "the same, with its code", NULL },
	{ "diagnosis", FIELD_TRAIT, "the kind of fault, such as null_dereference", NULL },
	{ "message", FIELD_ANNOTATION, "part of what the program said as it died", NULL },
	{ "os", FIELD_TRAIT, "the operating system", NULL },
	{ "arch", FIELD_TRAIT, "the CPU", NULL },
	{ "missing_symbols", FIELD_TRAIT, "whether the crashing thread lacks symbols", BOOLEAN },
	{ "state", FIELD_TRAIT, "how far the crash has got", "queued, processed, failed" },
	{ "install_id", FIELD_ANNOTATION, "the installation", NULL },
	{ "id", FIELD_ID, "a crash's id or the start of it, or its reporter's own id", NULL },
	{ "group", FIELD_GROUP, "a group's id", NULL },
	{ "status", FIELD_STATUS, "its group's status", "open, resolved, ignored, regressed" },
	{ "assignee", FIELD_ASSIGNEE, "who its group is assigned to", NULL },
	{ "since", FIELD_SINCE, "crashed then or later: 7d, 12h, 2026-01-31", NULL },
	{ "until", FIELD_UNTIL, "crashed then or earlier", NULL },
	{ "before", FIELD_BEFORE, "crashed earlier", NULL },
	{ "date", FIELD_DATE, "crashed on a day, in a month, or in FIRST..LAST", NULL },
	{ 0 },
};

const struct search_field free_text = { .kind = FIELD_TEXT };
const struct search_field any_annotation = { .kind = FIELD_ANNOTATION };

const struct search_field *search_field_named(const char *name)
{
	for (const struct search_field *field = search_fields; field->name; field++)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

// One letter more, less or other, or two that have changed places. Short names are all alike.
bool names_are_close(const char *typed, const char *meant)
{
	if (strlen(meant) < 4)
		return false;
	while (*typed && *typed == *meant)
		typed++, meant++;
	if (!*typed || !*meant)
		return strlen(typed) + strlen(meant) == 1;
	return strcmp(typed + 1, meant) == 0 || strcmp(typed, meant + 1) == 0 ||
	       strcmp(typed + 1, meant + 1) == 0 ||
	       (typed[0] == meant[1] && typed[1] == meant[0] && strcmp(typed + 2, meant + 2) == 0);
}
