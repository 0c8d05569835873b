#include "store/search/census.h"

#include "store/groups.h"
#include "store/search/entries.h"
#include "store/search/pattern.h"
#include "store/search/releases.h"
#include "store/search/shapes.h"
#include "store/string_pack.h"

#include <inttypes.h>

// By a hash, as crashes of one kind may well come at even intervals.
static bool is_sampled(const struct census *census, int64_t crash)
{
	return !((uint64_t)crash * UINT64_C(0x9e3779b97f4a7c15) & census->sample_mask);
}

static void halve_sample(struct census *census)
{
	size_t count = 0;
	census->sample_mask = census->sample_mask >> 1 | UINT64_C(1) << 63;
	vector_each(sampled, &census->sample)
		if (is_sampled(census, sampled->crash))
			census->sample.items[count++] = *sampled;
	census->sample.count = count;
}

void census_add(struct census *census, const struct hit *hit)
{
	census->all += hit->count;
	counter_add(&census->releases, hit->release, hit->count);
	counter_add(&census->groups, hit->group, hit->count);
	if (!hit->crash)
		return;
	census->kept++;
	if (census->shapes.key_count <= census->max_sample)
		counter_add(&census->shapes, hit->shape, 1);
	if (is_sampled(census, hit->crash))
		vector_push(&census->sample, (struct sampled){ hit->crash, hit->shape });
	if (census->sample.count > census->max_sample)
		halve_sample(census);
}

void census_deinit(struct census *census)
{
	counter_deinit(&census->releases);
	counter_deinit(&census->groups);
	counter_deinit(&census->shapes);
	vector_deinit(&census->sample);
	for (size_t i = 0; i < SOURCE_COUNT; i++) {
		interner_deinit(&census->sources[i].terms);
		vector_deinit(&census->sources[i].counts);
	}
}

struct reading {
	struct db *db;
	struct source *source;
	struct buffer term;
	struct arena scratch;
};

static void count_term(struct reading *r, const char *key, const char *value, int64_t count)
{
	if (!value || !*value)
		return;
	r->term.size = 0;
	append_folded(&r->term, bytes_of_string(key));
	buffer_byte(&r->term, 0);
	buffer_text(&r->term, value);
	uint32_t number = intern(&r->source->terms, buffer_bytes(&r->term));
	if (number < r->source->counts.count)
		r->source->counts.items[number] += count;
	else
		vector_push(&r->source->counts, count);
}

static void count_pack(struct reading *r, struct bytes terms, int64_t count)
{
	for (const char *key; (key = pack_next(&terms));)
		count_term(r, key, pack_next(&terms), count);
}

static void read_releases(struct reading *r, const struct census *census)
{
	counter_each(item, &census->releases) {
		const char *product, *version;
		release_read(r->db, (int64_t)item->key, &r->scratch, &product, &version);
		count_term(r, "product", product, item->count);
		count_term(r, "version", version, item->count);
	}
}

static void read_groups(struct reading *r, const struct census *census)
{
	counter_each(item, &census->groups) {
		struct group group = { 0 };
		group_read(r->db, (int64_t)item->key, &r->scratch, &group);
		count_term(r, "group", arena_printf(&r->scratch, "%" PRIu64, item->key),
			   item->count);
		count_term(r, "signature", group.signature, item->count);
		count_term(r, "status", group.regressed ? "regressed" : group.status, item->count);
		count_term(r, "assignee", group.assignee, item->count);
		arena_deinit(&r->scratch);
	}
}

static void read_shapes(struct reading *r, struct census *census)
{
	r->source->is_sample = census->shapes.key_count > census->max_sample;
	if (r->source->is_sample) {
		counter_deinit(&census->shapes);
		vector_each(sampled, &census->sample)
			counter_add(&census->shapes, sampled->shape, 1);
	}
	counter_each(item, &census->shapes)
		count_pack(r, shape_traits(r->db, (int64_t)item->key), item->count);
}

static void read_annotations(struct reading *r, const struct census *census)
{
	r->source->is_sample = census->sample_mask != 0;
	vector_each(sampled, &census->sample)
		count_pack(r, entry_terms(r->db, sampled->crash), 1);
}

// Returns NULL after a failure.
static const struct source *read_source(struct census *census, struct db *db, enum census_source id)
{
	struct source *source = &census->sources[id];
	struct reading r = { .db = db, .source = source };
	if (!source->is_read && id == FROM_RELEASES)
		read_releases(&r, census);
	if (!source->is_read && id == FROM_GROUPS)
		read_groups(&r, census);
	if (!source->is_read && id == FROM_SHAPES)
		read_shapes(&r, census);
	if (!source->is_read && id == FROM_ANNOTATIONS)
		read_annotations(&r, census);
	source->is_read = true;
	source->crashes = source->is_sample   ? (int64_t)census->sample.count
			  : id >= FROM_SHAPES ? census->kept
					      : census->all;
	bool has_failed = r.term.failed || source->terms.failed || source->counts.failed ||
			  census->releases.failed || census->groups.failed ||
			  census->shapes.failed || census->sample.failed;
	if (has_failed)
		db_fail_for_memory(db);
	buffer_deinit(&r.term);
	arena_deinit(&r.scratch);
	return has_failed ? NULL : source;
}

static enum census_source source_of(enum field_kind kind)
{
	switch (kind) {
	case FIELD_PRODUCT:
	case FIELD_VERSION:
		return FROM_RELEASES;
	case FIELD_GROUP:
	case FIELD_SIGNATURE:
	case FIELD_STATUS:
	case FIELD_ASSIGNEE:
		return FROM_GROUPS;
	case FIELD_TRAIT:
		return FROM_SHAPES;
	case FIELD_ANNOTATION:
		return FROM_ANNOTATIONS;
	default:
		return SOURCE_COUNT;
	}
}

// Those that hold bytes of an interner, as they are put in order.
struct candidate {
	struct bytes text;
	int64_t count;
};

typedef VECTOR(struct candidate) candidates;

static int most_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return COMPARE(b->count, a->count) ?:
	       memcmp(a->text.data, b->text.data, min_u64(a->text.size, b->text.size)) ?:
	       COMPARE(a->text.size, b->text.size);
}

static void keep_most(candidates *all, struct db *db, size_t limit, struct arena *arena,
		      struct breakdown *breakdown)
{
	if (all->failed)
		db_fail_for_memory(db);
	vector_sort(all, most_first);
	limit = min_u64(limit, all->count);
	breakdown->others = all->count - limit;
	breakdown->shares = db_array(db, arena, limit + 1, sizeof *breakdown->shares);
	for (size_t i = 0; breakdown->shares && i < limit; i++)
		breakdown->shares[breakdown->share_count++] =
			(struct share){ arena_string(arena, all->items[i].text),
					all->items[i].count };
	vector_deinit(all);
}

struct breakdown census_break_down(struct census *census, struct db *db, const char *field,
				   size_t limit, struct arena *arena)
{
	struct breakdown breakdown = { .field = field };
	struct buffer folded = { 0 };
	append_folded(&folded, bytes_of_string(field));
	struct bytes key = bytes_of_string(arena_string(arena, buffer_bytes(&folded)));
	buffer_deinit(&folded);
	enum census_source id =
		source_of((search_field_named((const char *)key.data) ?: &any_annotation)->kind);
	if (id == SOURCE_COUNT) {
		struct error err;
		error_set(&err, ERR_INVALID,
			  "crashes cannot be counted by %s; the timeline counts them by time",
			  field);
		db_fail(db, &err);
		return breakdown;
	}
	if (bytes_start_with(key, ANNOTATION_PREFIX))
		key = bytes_from(key, strlen(ANNOTATION_PREFIX));
	const struct source *source = read_source(census, db, id);
	if (!source)
		return breakdown;
	breakdown.crashes = source->crashes;
	breakdown.is_sample = source->is_sample;
	candidates all = { 0 };
	for (uint32_t i = 0; i < source->counts.count; i++) {
		struct bytes value = interned(&source->terms, i);
		if (bytes_equal(bytes_take_until(&value, 0), key))
			vector_push(&all, (struct candidate){ value, source->counts.items[i] });
	}
	keep_most(&all, db, limit, arena, &breakdown);
	return breakdown;
}

// A key scores the count of its most common value. Ids and uptimes then score 1, and are left out.
size_t census_telling_annotations(struct census *census, struct db *db, const char **fields,
				  size_t limit, struct arena *arena)
{
	const struct source *source = read_source(census, db, FROM_ANNOTATIONS);
	struct interner keys = { 0 };
	candidates all = { 0 };
	for (uint32_t i = 0; source && i < source->counts.count; i++) {
		struct bytes term = interned(&source->terms, i), key = bytes_take_until(&term, 0);
		int64_t count = source->counts.items[i];
		if (bytes_equal(key, bytes_of_string(OTHER_KEY)) || count < 2 ||
		    count * 20 < source->crashes)
			continue;
		uint32_t number = intern(&keys, key);
		if (number >= all.count)
			vector_push(&all, (struct candidate){ key, count });
		else if (count > all.items[number].count)
			all.items[number].count = count;
	}
	all.failed |= keys.failed;
	interner_deinit(&keys);
	struct breakdown best = { 0 };
	keep_most(&all, db, limit, arena, &best);
	for (size_t i = 0; i < best.share_count; i++) {
		const struct search_field *field = search_field_named(best.shares[i].value);
		fields[i] = arena_printf(
			arena, "%s%s",
			field && field->kind != FIELD_ANNOTATION ? ANNOTATION_PREFIX : "",
			best.shares[i].value);
	}
	return best.share_count;
}
