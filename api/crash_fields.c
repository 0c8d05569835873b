#include "api/crash_fields.h"

#include "api/credential.h"
#include "base/text.h"
#include "store/string_pack.h"
#include "store/tokens.h"

#define MAX_FIELDS_SIZE (4 * MIB) // all that a report has room for

static const char *clean_value(struct arena *arena, struct bytes value)
{
	size_t limit = UNSPOOL_MAX_ANNOTATION_SIZE;
	return clean_prefix(arena, utf8_prefix(value, limit), limit);
}

static void add(struct crash_fields *fields, const char *key, struct bytes value)
{
	struct arena *arena = fields->call->arena;
	bool is_full = fields->annotations.count == UNSPOOL_MAX_ANNOTATIONS;
	fields->was_cut |= is_full || value.size > UNSPOOL_MAX_ANNOTATION_SIZE;
	if (is_full || !*key)
		return;
	// A piece of a long value may end inside a character, so repairs wait until it is joined.
	bool has_nul = value.size > 0 && memchr(value.data, 0, value.size);
	vector_push(&fields->annotations,
		    (struct annotation){ key, has_nul ? clean_value(arena, value)
						      : arena_string(arena, value) });
}

// Whether it is a name for the product, the version or the installation.
static bool is_label(const char *key)
{
	const struct annotation sample = { key, key };
	return unspool_standard_annotation(&sample, 1, "product") ||
	       unspool_standard_annotation(&sample, 1, "version") ||
	       unspool_standard_annotation(&sample, 1, "install_id");
}

// The query's parameters come last and outrank fields, so room is kept for them.
static bool has_room(const struct crash_fields *fields)
{
	return fields->annotations.count + fields->call->target.parameter_count <
	       UNSPOOL_MAX_ANNOTATIONS;
}

static const char *value_of(const struct crash_fields *fields, const char *key)
{
	vector_each(annotation, &fields->annotations)
		if (strcmp(annotation->key, key) == 0)
			return annotation->value;
	return NULL;
}

// At the cost of the last field that is no label.
static bool make_room(struct crash_fields *fields)
{
	struct annotation *all = fields->annotations.items;
	for (size_t i = fields->annotations.count; !has_room(fields) && i-- > 0;)
		if (!is_label(all[i].key))
			memmove(&all[i], &all[i + 1],
				(--fields->annotations.count - i) * sizeof *all);
	return has_room(fields);
}

bool crash_fields_begin(struct crash_fields *fields, struct bytes name)
{
	fields->was_cut |= name.size > 0 && !has_room(fields);
	fields->name.size = fields->value.size = 0;
	buffer_append(&fields->name, name.data, name.size);
	const char *key = buffer_string(&fields->name);
	fields->is_first_label =
		is_label(key) && strlen(key) == name.size && !value_of(fields, key);
	return name.size > 0 && (has_room(fields) || (fields->is_first_label && make_room(fields)));
}

void crash_fields_write(struct crash_fields *fields, struct bytes piece)
{
	size_t room = UNSPOOL_MAX_ANNOTATION_SIZE + 1 - fields->value.size;
	size_t capacity = fields->value.capacity;
	buffer_append(&fields->value, piece.data, min_u64(piece.size, room));
	fields->call->other_memory += fields->value.capacity - capacity;
}

void crash_fields_end(struct crash_fields *fields)
{
	size_t size = fields->name.size + fields->value.size;
	bool fits = size <= MAX_FIELDS_SIZE - fields->size;
	fields->was_cut |= !fits;
	fields->size += fits ? size : 0;
	if (fits || fields->is_first_label)
		add(fields, clean_text(fields->call->arena, buffer_bytes(&fields->name)),
		    buffer_bytes(&fields->value));
}

// Crashpad adds its prod and ver to the query, where they must not displace what someone chose.
static bool is_unwanted_echo(const struct crash_fields *fields, const struct field *parameter)
{
	const char *source = strcmp(parameter->name, "product") == 0   ? value_of(fields, "prod")
			     : strcmp(parameter->name, "version") == 0 ? value_of(fields, "ver")
								       : NULL;
	return source && strcmp(source, parameter->value) == 0 && value_of(fields, parameter->name);
}

static void add_query(struct crash_fields *fields)
{
	const struct target *target = &fields->call->target;
	for (size_t i = 0; i < target->parameter_count; i++) {
		const struct field *parameter = &target->parameters[i];
		if (!is_key_parameter(parameter->name) && !is_unwanted_echo(fields, parameter))
			add(fields, parameter->name, bytes_of_string(parameter->value));
	}
}

// One that cannot be looked up is taken for a token.
static bool is_token(const struct call *call, const char *text)
{
	struct token token = { 0 };
	return !token_find(call->store, text, call->arena, &token, &(struct error){ 0 }) ||
	       token.name;
}

static const char *masked(struct arena *arena, const char *text, const char *secret)
{
	char *copy = arena_copy(arena, text, strlen(text) + 1);
	for (char *at = copy; at && (at = strstr(at, secret));)
		memset(at, '*', strlen(secret));
	return copy ?: "";
}

// An application may well note down the URL or the DSN that it reports to. A field of JSON holds
// other annotations too, so it loses only the token.
static void drop_keys(struct crash_fields *fields)
{
	const struct call *call = fields->call;
	const char *secret = call->access.token.name ? find_credential(call).secret : NULL;
	size_t kept = 0;
	vector_each(annotation, &fields->annotations) {
		bool has_secret = secret && strstr(annotation->value, secret);
		if (has_secret && *annotation->value == '{')
			annotation->value = masked(call->arena, annotation->value, secret);
		else if (has_secret || strcmp(annotation->key, "sentry_key") == 0 ||
			 strcmp(annotation->key, "sentry_secret") == 0)
			continue;
		fields->annotations.items[kept++] = *annotation;
	}
	fields->annotations.count = kept;
}

static void join_and_repair(struct crash_fields *fields)
{
	struct arena *arena = fields->call->arena;
	fields->annotations.count = unspool_join_annotations(fields->annotations.items,
							     fields->annotations.count, arena);
	vector_each(annotation, &fields->annotations) {
		struct bytes value = bytes_of_string(annotation->value);
		fields->was_cut |= value.size > UNSPOOL_MAX_ANNOTATION_SIZE;
		annotation->value = clean_value(arena, value);
	}
}

// They are pointers into one array.
static int by_key_then_latest(const void *first, const void *second)
{
	const struct annotation *a = *(struct annotation *const *)first;
	const struct annotation *b = *(struct annotation *const *)second;
	return strcmp(a->key, b->key) ?: COMPARE(b, a);
}

bool crash_fields_finish(struct crash_fields *fields, struct submission *submission)
{
	struct arena *arena = fields->call->arena;
	add_query(fields);
	join_and_repair(fields);
	drop_keys(fields);

	size_t given = fields->annotations.count, count = 0;
	const struct annotation **sorted = arena_array(arena, given + 1, sizeof(void *));
	struct annotation *kept = arena_array(arena, given + 1, sizeof *kept);
	if (!sorted || !kept)
		return false;
	for (size_t i = 0; i < given; i++)
		sorted[i] = &fields->annotations.items[i];
	qsort((void *)sorted, given, sizeof(void *), by_key_then_latest);
	for (size_t i = 0; i < given; i++) {
		if (i > 0 && strcmp(sorted[i - 1]->key, sorted[i]->key) == 0)
			continue;
		if (is_key_parameter(sorted[i]->key) && is_token(fields->call, sorted[i]->value))
			continue;
		kept[count++] = *sorted[i];
		pack_string(&fields->packed, sorted[i]->key);
		pack_string(&fields->packed, sorted[i]->value);
	}
	fields->call->other_memory += fields->packed.capacity;
	submission->annotations = buffer_bytes(&fields->packed);
	submission->product = unspool_standard_annotation(kept, count, "product");
	submission->version = unspool_standard_annotation(kept, count, "version");
	submission->install_id = unspool_standard_annotation(kept, count, "install_id");
	return !fields->annotations.failed && !fields->name.failed && !fields->value.failed &&
	       !fields->packed.failed;
}

void crash_fields_deinit(struct crash_fields *fields)
{
	vector_deinit(&fields->annotations);
	buffer_deinit(&fields->packed);
	buffer_deinit(&fields->name);
	buffer_deinit(&fields->value);
}
