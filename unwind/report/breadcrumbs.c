#include "unwind/report/breadcrumbs.h"

#include "base/text.h"
#include "base/vector.h"
#include "unwind/snapshot/sentry_values.h"

#define MAX_BREADCRUMBS 1000
#define MAX_BREADCRUMBS_SIZE MIB
#define MAX_MEMBER_SIZE (8 * KIB)

struct breadcrumb {
	json_t *given;
	int64_t time;	   // 0 if it has none
	int64_t sort_time; // or else that of the one before
	size_t position;
	size_t start, size; // of its JSON
};

static int newest_first(const void *left, const void *right)
{
	const struct breadcrumb *a = left, *b = right;
	return COMPARE(b->sort_time, a->sort_time) ?: COMPARE(b->position, a->position);
}

static void write_time(struct json_writer *w, int64_t time, struct arena *arena)
{
	char seconds[TEXT_TIME_SIZE];
	text_time(seconds, time / MICROSECONDS);
	jw_string(w, "timestamp",
		  time ? arena_printf(arena, "%.19s.%06dZ", seconds, (int)(time % MICROSECONDS))
		       : NULL);
}

// Returns whether all of it fitted.
static bool write_breadcrumb(struct json_writer *w, const struct breadcrumb *crumb,
			     struct arena *arena)
{
	static const char *const texts[] = { "type", "category", "level", "message" };
	bool is_whole = true;
	jw_object(w, NULL);
	write_time(w, crumb->time, arena);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		json_t *value = json_object_get(crumb->given, texts[i]);
		if (!value || json_is_null(value)) {
			jw_null(w, texts[i]);
			continue;
		}
		struct bytes text = spelling_of(value, arena);
		is_whole &= text.size <= MAX_MEMBER_SIZE;
		jw_text(w, texts[i], utf8_prefix(text, MAX_MEMBER_SIZE));
	}
	json_t *data = json_object_get(crumb->given, "data");
	struct bytes spelled =
		json_is_object(data) ? spelling_of(data, arena) : (struct bytes){ 0 };
	if (spelled.size > 0 && spelled.size <= MAX_MEMBER_SIZE)
		jw_raw(w, "data", spelled);
	else
		jw_null(w, "data");
	jw_end_object(w);
	return is_whole && spelled.size <= MAX_MEMBER_SIZE;
}

// Returns how many of them fit.
static size_t render(struct breadcrumb *crumbs, size_t count, struct buffer *out,
		     struct warnings *warnings)
{
	size_t kept = 0;
	for (; kept < min_u64(count, MAX_BREADCRUMBS); kept++) {
		crumbs[kept].start = out->size;
		if (!write_breadcrumb(&(struct json_writer){ .out = out }, &crumbs[kept],
				      warnings->arena))
			warn(warnings, "a breadcrumb's text or data was over 8 KiB, and was cut");
		crumbs[kept].size = out->size - crumbs[kept].start;
		if (out->size > MAX_BREADCRUMBS_SIZE)
			break;
	}
	if (kept < count)
		warn(warnings,
		     "only the newest breadcrumbs were kept: the limit is 1,000, and 1 MiB");
	return kept;
}

void breadcrumbs_write(struct json_writer *w, json_t *given, struct warnings *warnings)
{
	VECTOR(struct breadcrumb) crumbs = { 0 };
	struct breadcrumb next = { 0 };
	json_array_foreach(given, next.position, next.given) {
		next.time = sentry_time(json_object_get(next.given, "timestamp"));
		next.sort_time = next.time ?: next.sort_time;
		if (json_is_object(next.given))
			vector_push(&crumbs, next);
	}
	vector_sort(&crumbs, newest_first);

	struct buffer rendered = { 0 };
	size_t kept = render(crumbs.items, crumbs.count, &rendered, warnings);
	if (kept > 0) {
		jw_array(w, "breadcrumbs");
		while (kept-- > 0)
			jw_raw(w, NULL,
			       bytes_clip(buffer_bytes(&rendered), crumbs.items[kept].start,
					  crumbs.items[kept].size));
		jw_end_array(w);
	}
	w->out->failed |= crumbs.failed || rendered.failed;
	buffer_deinit(&rendered);
	vector_deinit(&crumbs);
}
