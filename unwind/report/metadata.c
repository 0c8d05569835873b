#include "unwind/report/metadata.h"

#include "base/text.h"
#include "unwind/report/annotations.h"
#include "unwind/report/sentry_fields.h"
#include "unwind/snapshot/message_pack.h"
#include "unwind/snapshot/sentry_values.h"

// More than a report takes from each source, so that it sees what it has to cut.
#define MAX_GATHERED (3 * UNSPOOL_MAX_ANNOTATIONS)

// sentry-native fills one, then empties the other and fills that.
static const char *const breadcrumb_files[] = { "__sentry-breadcrumb1", "__sentry-breadcrumb2" };

// The filenames that Firefox's transports give its `extra`.
static const char *const extra_files[] = { UNSPOOL_FIREFOX_EXTRA, "extra.json", "blob" };

bool unspool_is_metadata(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(breadcrumb_files); i++)
		if (strcmp(name, breadcrumb_files[i]) == 0)
			return true;
	for (size_t i = 0; i < COUNT_OF(extra_files); i++)
		if (strcmp(name, extra_files[i]) == 0)
			return true;
	return strcmp(name, UNSPOOL_SENTRY_EVENT) == 0;
}

struct bytes metadata_file(const struct crash_input *input, const char *name)
{
	for (size_t i = 0; i < input->metadata_count; i++)
		if (strcmp(input->metadata[i].name, name) == 0)
			return input->metadata[i].contents;
	return (struct bytes){ 0 };
}

static struct bytes file_within_limit(const struct metadata *m, const struct crash_input *input,
				      const char *name)
{
	struct bytes file = metadata_file(input, name);
	if (file.size <= UNSPOOL_MAX_METADATA_SIZE)
		return file;
	warn(m->snapshot->warnings, "%s was not read, as it is over 8 MiB", name);
	return (struct bytes){ 0 };
}

bool metadata_add(struct metadata *m, const char *key, const json_t *value)
{
	struct arena *arena = m->snapshot->arena;
	if (m->annotations.count >= MAX_GATHERED)
		return false;
	if (!*key || !value || json_is_null(value))
		return true;
	struct annotation annotation = {
		arena_printf(arena, "%.*s", (int)UNSPOOL_MAX_NAME_SIZE + 1, key),
		arena_string(arena, bytes_clip(spelling_of(value, arena), 0,
					       UNSPOOL_MAX_ANNOTATION_SIZE + 1)),
	};
	return vector_push(&m->annotations, annotation);
}

static json_t *parse_json(const struct metadata *m, const char *name, struct bytes text,
			  const struct json_rules *rules)
{
	struct error err;
	json_t *root = json_text_parse(text, rules, m->snapshot->warnings, &err);
	if (!root)
		warn(m->snapshot->warnings, "%.64s was not read: %s", name, err.message);
	return root;
}

static json_t *parse_packed(const struct metadata *m, const char *name, struct bytes packed)
{
	bool is_whole;
	json_t *values = message_pack_read(packed, &is_whole);
	if (!is_whole)
		warn(m->snapshot->warnings,
		     "%s was read only as far as its MessagePack is sound, and within the limits",
		     name);
	return values;
}

// Anyone may give an attachment so plain a name, so it is known by a member that it always has.
static bool is_firefox_extra(struct bytes file)
{
	static const char member[] = "\"ProductName\"";
	return file.size > 0 && unspool_file_type(file).kind == FILE_JSON &&
	       memmem(file.data, file.size, member, strlen(member));
}

// With no filename it is a field, and with no dump beside it, it was taken for the snapshot.
static struct bytes find_firefox_extra(const struct metadata *m, const struct crash_input *input)
{
	for (size_t i = 0; i < COUNT_OF(extra_files); i++)
		if (is_firefox_extra(metadata_file(input, extra_files[i])))
			return file_within_limit(m, input, extra_files[i]);
	const char *field =
		annotation_find(input->annotations, input->annotation_count, UNSPOOL_FIREFOX_EXTRA);
	if (field)
		return bytes_of_string(field);
	bool was_read = m->snapshot->threads.count > 0;
	return was_read ? (struct bytes){ 0 }
			: bytes_clip(input->snapshot, 0, UNSPOOL_MAX_METADATA_SIZE);
}

static void read_firefox_extra(struct metadata *m, struct bytes file)
{
	if (!is_firefox_extra(file))
		return;
	json_t *value, *extra = parse_json(m, UNSPOOL_FIREFOX_EXTRA, file, &firefox_extra_rules);
	const char *key;
	json_object_del(extra, "ServerURL"); // which may hold a key
	json_object_foreach(extra, key, value)
		if (!metadata_add(m, key, value))
			break;
	json_decref(extra);
}

// Takes over the part, whose members replace the event's.
static void merge(json_t *event, json_t *part)
{
	json_object_update_recursive(event, part);
	json_decref(part);
}

static json_t *parse_event_file(const struct metadata *m, struct bytes file)
{
	if (unspool_file_type(file).kind == FILE_JSON)
		return parse_json(m, UNSPOOL_SENTRY_EVENT, file, &sentry_event_rules);
	json_t *values = parse_packed(m, UNSPOOL_SENTRY_EVENT, file);
	json_t *event = json_incref(json_array_get(values, 0));
	if (event && !json_is_object(event))
		warn(m->snapshot->warnings, "%s is neither a JSON object nor a MessagePack map",
		     UNSPOOL_SENTRY_EVENT);
	json_decref(values);
	return event;
}

// From "[tags][color]" and "red", {"tags": {"color": "red"}}. NULL if it is no such path.
static json_t *nest(struct arena *arena, struct bytes path, const char *text)
{
	const char *keys[8];
	size_t depth = 0;
	while (depth < COUNT_OF(keys) && bytes_start_with(path, "[")) {
		path = bytes_from(path, 1);
		keys[depth++] = arena_string(arena, bytes_take_until(&path, ']'));
	}
	json_t *value = path.size == 0 ? json_string(text) : NULL;
	while (value && depth > 0)
		value = json_pack("{so}", keys[--depth], value);
	return value;
}

// Sentry takes parts of an event in fields: `sentry` or `sentry___NAME` as JSON, and `sentry[a][b]`
// as text.
static json_t *parse_event_field(const struct metadata *m, struct annotation field)
{
	struct bytes key = bytes_of_string(field.key), value = bytes_of_string(field.value);
	if (bytes_start_with(key, "sentry["))
		return nest(m->snapshot->arena, bytes_from(key, strlen("sentry")), field.value);
	bool is_json = strcmp(field.key, "sentry") == 0 || strcmp(field.key, "sentry__1") == 0 ||
		       bytes_start_with(key, "sentry___");
	return is_json && unspool_file_type(value).kind == FILE_JSON
		       ? parse_json(m, field.key, value, &sentry_event_rules)
		       : NULL;
}

// The least binding is merged first.
static void move_fields_to_event(struct metadata *m, json_t *event)
{
	struct annotation *all = m->annotations.items;
	for (size_t i = m->annotations.count; i-- > 0;) {
		json_t *part = parse_event_field(m, all[i]);
		if (!part)
			continue;
		merge(event, part);
		memmove(&all[i], &all[i + 1], (--m->annotations.count - i) * sizeof *all);
	}
}

static void add_all(struct metadata *m, const struct annotation *annotations, size_t count)
{
	size_t start = m->annotations.count;
	for (size_t i = 0; i < count; i++)
		vector_push(&m->annotations, annotations[i]);
	if (m->annotations.count > start)
		m->annotations.count =
			start + unspool_join_annotations(m->annotations.items + start,
							 m->annotations.count - start,
							 m->snapshot->arena);
}

static void read_breadcrumbs(struct metadata *m, const struct crash_input *input, json_t *event)
{
	for (size_t i = 0; i < COUNT_OF(breadcrumb_files); i++) {
		const char *name = breadcrumb_files[i];
		json_t *values = parse_packed(m, name, file_within_limit(m, input, name));
		json_array_extend(m->breadcrumbs, values);
		json_decref(values);
	}
	json_array_extend(m->breadcrumbs, sentry_list(json_object_get(event, "breadcrumbs")));
}

void metadata_read(struct metadata *m, struct snapshot *s, const struct crash_input *input)
{
	*m = (struct metadata){ .snapshot = s, .breadcrumbs = json_array() };
	add_all(m, input->annotations, input->annotation_count);
	read_firefox_extra(m, find_firefox_extra(m, input));
	add_all(m, s->annotations.items, s->annotations.count);

	json_t *event = json_object();
	move_fields_to_event(m, event);
	merge(event,
	      s->event ? json_incref(s->event)
		       : parse_event_file(m, file_within_limit(m, input, UNSPOOL_SENTRY_EVENT)));
	sentry_fields_add(m, event);
	read_breadcrumbs(m, input, event);
	s->arena->failed |= !event || !m->breadcrumbs || m->annotations.failed;
	json_decref(event);
}

void metadata_deinit(struct metadata *m)
{
	vector_deinit(&m->annotations);
	json_decref(m->breadcrumbs);
}
