#include "unwind/report/annotations.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/report/key_mask.h"

#define MAX_STANDARD_SIZE 256

// In order of preference. Electron's own are in prod and ver, and the application's have a _.
static const struct standard {
	const char *key;
	const char *others[3];
	const char *echoed;   // Crashpad repeats this one in the query, under the standard key
	const char *fallback; // our own dumps' guess, which yields to all else and is not listed
} standards[] = {
	{ "product", { "_productName", "ProductName", "prod" }, "prod", NULL },
	{ "version", { "_version", "Version", "ver" }, "ver", "default_version" },
	{ "install_id", { "guid", "TelemetryClientId", "user.id" }, NULL, "default_install_id" },
};

struct merger {
	struct snapshot *snapshot;
	struct annotation_set set;
	struct interner keys;
	struct buffer scratch;
};

const char *annotation_find(const struct annotation *annotations, size_t count, const char *key)
{
	for (size_t i = 0; i < count && key; i++)
		if (strcmp(annotations[i].key, key) == 0 && *annotations[i].value)
			return annotations[i].value;
	return NULL;
}

bool annotation_is_alias(const char *key)
{
	for (const struct standard *s = standards; s < standards + COUNT_OF(standards); s++)
		for (size_t i = 0; i < COUNT_OF(s->others); i++)
			if (strcmp(s->others[i], key) == 0)
				return true;
	return false;
}

const char *unspool_standard_annotation(const struct annotation *annotations, size_t count,
					const char *key)
{
	const char *value = annotation_find(annotations, count, key);
	for (const struct standard *s = standards; s < standards + COUNT_OF(standards); s++) {
		if (strcmp(s->key, key) != 0)
			continue;
		const char *echoed = annotation_find(annotations, count, s->echoed);
		if (value && echoed && strcmp(value, echoed) == 0)
			value = NULL; // that was nobody's choice
		for (size_t i = 0; i < COUNT_OF(s->others) && !value; i++)
			value = annotation_find(annotations, count, s->others[i]);
	}
	return value;
}

static struct bytes repaired(struct merger *m, const char *text, size_t limit)
{
	struct bytes whole = { (const uint8_t *)text, strnlen(text, limit + 1) };
	m->scratch.size = 0;
	text_append_repaired(&m->scratch, utf8_prefix(whole, limit));
	if (whole.size > limit)
		warn(m->snapshot->warnings, "an annotation was cut to %zu bytes", limit);
	return buffer_bytes(&m->scratch);
}

static const char *without_keys(struct arena *arena, struct bytes value)
{
	char *copy = arena_array(arena, value.size + 1, 1);
	if (!copy || value.size == 0)
		return "";
	mask_keys(memcpy(copy, value.data, value.size));
	return copy;
}

static void add(struct merger *m, const char *key, const char *value, size_t limit)
{
	struct arena *arena = m->snapshot->arena;
	struct bytes name = repaired(m, key, UNSPOOL_MAX_NAME_SIZE);
	if (m->set.count == UNSPOOL_MAX_ANNOTATIONS) {
		warn(m->snapshot->warnings, "only the first %d annotations were kept",
		     UNSPOOL_MAX_ANNOTATIONS);
	} else if (intern(&m->keys, name) == m->set.count) {
		struct annotation *added = &m->set.items[m->set.count++];
		added->key = arena_string(arena, name);
		added->value = without_keys(arena, repaired(m, value, limit));
	}
}

static const char *main_module_name(const struct snapshot *s)
{
	vector_each(module, &s->modules)
		if (module->is_main && *module->path)
			return text_base_name(module->path);
	return NULL;
}

static void add_standards(struct merger *m, const struct metadata *metadata, const char *pin)
{
	const struct annotation *all = metadata->annotations.items;
	size_t count = metadata->annotations.count;
	const char *claim = unspool_standard_annotation(all, count, "product");
	for (size_t i = 0; i < COUNT_OF(standards); i++) {
		const char *value = i == 0 ? pin ?: claim ?: main_module_name(m->snapshot)
					   : unspool_standard_annotation(all, count, standards[i].key);
		value = value ?: annotation_find(all, count, standards[i].fallback);
		if (value)
			add(m, standards[i].key, value, MAX_STANDARD_SIZE);
	}
	if (pin && claim && strcmp(pin, claim) != 0)
		add(m, "claimed_product", claim, MAX_STANDARD_SIZE);
}

static bool is_fallback(const char *key)
{
	for (const struct standard *s = standards; s < standards + COUNT_OF(standards); s++)
		if (s->fallback && strcmp(s->fallback, key) == 0)
			return true;
	return false;
}

struct annotation_set annotations_merge(struct snapshot *s, const struct crash_input *input,
					const struct metadata *metadata)
{
	struct merger m = { .snapshot = s };
	m.set.items = arena_array(s->arena, metadata->annotations.count + COUNT_OF(standards) + 1,
				  sizeof *m.set.items);
	if (!m.set.items)
		return m.set;
	add_standards(&m, metadata, input->product);
	vector_each(annotation, &metadata->annotations)
		if (!is_fallback(annotation->key))
			add(&m, annotation->key, annotation->value, UNSPOOL_MAX_ANNOTATION_SIZE);

	s->arena->failed |= m.keys.failed || m.scratch.failed;
	interner_deinit(&m.keys);
	buffer_deinit(&m.scratch);
	return m.set;
}
