#include "unwind/report/sentry_fields.h"

#include "unwind/report/annotations.h"
#include "unwind/snapshot/sentry_values.h"

#define MAX_PREFIX_SIZE 200

static const char *const plain_fields[] = {
	"release", "dist", "environment", "level", "event_id", "server_name", "transaction",
};

static bool is_taken(const struct metadata *m, const char *key)
{
	return unspool_standard_annotation(m->annotations.items, m->annotations.count, key);
}

static void add_unless_taken(struct metadata *m, const char *key, const char *text, size_t size)
{
	json_t *value = size > 0 && !is_taken(m, key) ? json_stringn(text, size) : NULL;
	metadata_add(m, key, value);
	json_decref(value);
}

// A release is NAME@VERSION or just a version, and a name may start with an @ of its own.
static void split_release(struct metadata *m, const char *release)
{
	const char *at = *release ? strchr(release + 1, '@') : NULL;
	const char *version = at ? at + 1 : release;
	add_unless_taken(m, "product", release, at ? (size_t)(at - release) : 0);
	add_unless_taken(m, "version", version, strlen(version));
}

static bool add_under(struct metadata *m, const char *prefix, const char *key, const json_t *value)
{
	return json_is_null(value) ||
	       metadata_add(
		       m, arena_printf(m->snapshot->arena, "%.*s.%s", MAX_PREFIX_SIZE, prefix, key),
		       value);
}

static void add_members(struct metadata *m, const char *prefix, json_t *object)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value)
		if (!add_under(m, prefix, key, value))
			return;
}

static bool add_tag(struct metadata *m, const char *key, const json_t *value)
{
	if (!key || !*key || !value || json_is_null(value))
		return true;
	if (annotation_is_alias(key)) // to Sentry it means nothing
		return add_under(m, "tags", key, value);
	const char *held =
		unspool_standard_annotation(m->annotations.items, m->annotations.count, key);
	if (!held)
		return metadata_add(m, key, value);
	return bytes_equal(bytes_of_string(held), text_of(value)) ||
	       add_under(m, "tags", key, value);
}

// They are an object, or a list of pairs.
static void add_tags(struct metadata *m, json_t *tags)
{
	size_t position, seen = 0;
	const char *key;
	json_t *value;
	json_object_foreach(tags, key, value)
		if (seen++ > UNSPOOL_MAX_ANNOTATIONS || !add_tag(m, key, value))
			return;
	json_array_foreach(tags, position, value)
		if (position > UNSPOOL_MAX_ANNOTATIONS ||
		    !add_tag(m, json_string_value(json_array_get(value, 0)),
			     json_array_get(value, 1)))
			return;
}

static void add_message(struct metadata *m, json_t *event)
{
	json_t *message = json_object_get(event, "logentry") ?: json_object_get(event, "message");
	if (json_is_object(message))
		message = json_object_get(message, "formatted")
				  ?: json_object_get(message, "message");
	metadata_add(m, "message", message);
	json_t *exceptions = sentry_list(json_object_get(event, "exception"));
	json_t *last = json_array_get(exceptions, json_array_size(exceptions) - 1);
	metadata_add(m, "exception.value", json_object_get(last, "value"));
}

static void add_contexts(struct metadata *m, json_t *contexts)
{
	const char *name;
	json_t *context;
	json_object_foreach(contexts, name, context) {
		if (strcmp(name, "trace") == 0) // the rest is for sampling, and may hold a key
			metadata_add(m, "trace.trace_id", json_object_get(context, "trace_id"));
		else
			add_members(m, name, context);
	}
}

void sentry_fields_add(struct metadata *m, json_t *event)
{
	split_release(m, text_at(event, "release"));
	for (size_t i = 0; i < COUNT_OF(plain_fields); i++)
		metadata_add(m, plain_fields[i], json_object_get(event, plain_fields[i]));
	add_members(m, "user", json_object_get(event, "user"));
	add_tags(m, json_object_get(event, "tags"));
	add_message(m, event);
	metadata_add(m, "sdk.name", json_object_get(json_object_get(event, "sdk"), "name"));
	metadata_add(m, "sdk.version", json_object_get(json_object_get(event, "sdk"), "version"));
	add_contexts(m, json_object_get(event, "contexts"));
	add_members(m, "extra", json_object_get(event, "extra"));
}
