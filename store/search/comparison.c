#include "store/search/comparison.h"

#include "base/vector.h"
#include "store/search/filter.h"
#include "store/search/releases.h"
#include "store/versions.h"

#define FALSE_ALARM_RATE 0.05 // for the comparison as a whole
#define MIN_FACTOR 1.5	      // by which a share must move
#define MIN_TESTED_CRASHES 5  // a smaller group proves nothing, so it does not count as a test

// Each term follows from its neighbour by a ratio, so that no factorial is needed.
double chance_of_excess(int64_t part, int64_t all, int64_t these, int64_t others)
{
	double tail = 1, rest = 0, term = 1;
	for (int64_t k = part; k < all && k < these && term > tail * 1e-12 && tail < 1e100; k++) {
		term *= (double)(all - k) * (double)(these - k) /
			((double)(k + 1) * (double)(others - all + k + 1));
		tail += term;
	}
	term = 1;
	for (int64_t k = part; k > 0 && k > all - others && term > rest * 1e-12 && rest < 1e100;
	     k--) {
		term *= (double)k * (double)(others - all + k) /
			((double)(all - k + 1) * (double)(these - k + 1));
		rest += term;
	}
	return tail / (tail + rest);
}

struct pair {
	uint32_t group;
	int64_t counts[2];
	bool is_significant;
	double difference; // of the shares, whichever way
};

struct comparer {
	struct comparison *comparison;
	struct db *db;
	struct counter sides;	  // by release: its side, plus one
	struct counter crashes;	  // by release
	struct counter counts[2]; // by group
	struct counter ignored;	  // the same
	VECTOR(struct pair) pairs[CHANGE_KIND_COUNT];
	double threshold;
};

static void find_releases(struct comparer *c, const char *only_product)
{
	const char *const *versions = c->comparison->versions;
	counter_deinit(&c->sides);
	for (struct rows rows = db_query(c->db, "SELECT number, product, version FROM releases");
	     rows_next(&rows);) {
		const char *product = column_text(&rows, 1) ?: "";
		const char *version = column_text(&rows, 2) ?: "";
		if (!*version || (only_product && strcmp(product, only_product) != 0))
			continue;
		// Its own spelling decides first, as two builds may be one version.
		int64_t score[2];
		for (enum side side = FROM; side <= TO; side++)
			score[side] = strcmp(version, versions[side]) == 0
					      ? 2
					      : versions_compare(c->db, product, version,
								 versions[side]) == 0;
		if (score[FROM] != score[TO])
			counter_add(&c->sides, (uint64_t)column_int(&rows, 0),
				    1 + (score[TO] > score[FROM]));
	}
}

static bool count_by_release(void *context, const struct hit *hit)
{
	struct comparer *c = context;
	if (counter_get(&c->sides, hit->release))
		counter_add(&c->crashes, hit->release, hit->count);
	return true;
}

static bool count_by_group(void *context, const struct hit *hit)
{
	struct comparer *c = context;
	int64_t side = counter_get(&c->sides, hit->release) - 1;
	// A noisy group would shrink every other one's share, and so hide a bad release.
	if (side >= 0 && counter_get(&c->ignored, hit->group)) {
		c->comparison->ignored[side] += hit->count;
	} else if (side >= 0) {
		counter_add(&c->counts[side], hit->group, hit->count);
		c->comparison->crashes[side] += hit->count;
	}
	return true;
}

// The only product that has crashes of the first version.
static bool choose_product(struct comparer *c)
{
	struct comparison *comparison = c->comparison;
	struct error err;
	counter_each(release, &c->crashes) {
		const char *product, *version;
		if (counter_get(&c->sides, release->key) != 1 + FROM)
			continue;
		release_read(c->db, (int64_t)release->key, comparison->query->arena, &product,
			     &version);
		if (comparison->product && strcmp(product, comparison->product) != 0) {
			error_set(&err, ERR_INVALID,
				  "both '%.100s' and '%.100s' have the version %.100s; "
				  "add product:NAME to the query",
				  comparison->product, product, version);
			db_fail(c->db, &err);
			return false;
		}
		comparison->product = product;
	}
	if (!comparison->product) {
		error_set(&err, ERR_NOT_FOUND, "no crash%s has the version '%.100s'",
			  comparison->query->count ? " that the query matches" : "",
			  comparison->versions[FROM]);
		db_fail(c->db, &err);
	}
	return comparison->product;
}

static double share(int64_t count, int64_t crashes)
{
	return crashes ? (double)count / (double)crashes : 0;
}

static bool has_more(const struct pair *pair, const int64_t crashes[2], enum side side)
{
	return share(pair->counts[side], crashes[side]) >=
	       MIN_FACTOR * share(pair->counts[!side], crashes[!side]);
}

static bool surely_has_more(const struct comparer *c, const struct pair *pair,
			    const int64_t crashes[2], enum side side)
{
	return has_more(pair, crashes, side) &&
	       chance_of_excess(pair->counts[side], pair->counts[FROM] + pair->counts[TO],
				crashes[side], crashes[!side]) < c->threshold;
}

static void classify(struct comparer *c, uint64_t group)
{
	const int64_t *crashes = c->comparison->crashes;
	struct pair pair = {
		.group = (uint32_t)group,
		.counts = { counter_get(&c->counts[FROM], group),
			    counter_get(&c->counts[TO], group) },
	};
	enum side side = has_more(&pair, crashes, TO) ? TO : FROM;
	if (!has_more(&pair, crashes, side))
		return;
	pair.is_significant = surely_has_more(c, &pair, crashes, side);
	pair.difference =
		share(pair.counts[side], crashes[side]) - share(pair.counts[!side], crashes[!side]);
	bool is_shared = pair.counts[!side] > 0;
	vector_push(&c->pairs[side == TO ? (is_shared ? CHANGE_WORSE : CHANGE_NEW)
					 : (is_shared ? CHANGE_BETTER : CHANGE_GONE)],
		    pair);
}

// When a common bug is fixed, every other one's share rises. That must not fail a release.
static void discount(struct comparer *c, enum change_kind kind, enum change_kind cause,
		     enum side side)
{
	int64_t crashes[2] = { c->comparison->crashes[FROM], c->comparison->crashes[TO] };
	vector_each(pair, &c->pairs[cause])
		if (pair->is_significant)
			crashes[!side] -= pair->counts[!side];
	vector_each(pair, &c->pairs[kind])
		pair->is_significant =
			pair->is_significant && surely_has_more(c, pair, crashes, side);
}

static void classify_all(struct comparer *c)
{
	struct counter both = { 0 };
	for (enum side side = FROM; side <= TO; side++)
		counter_each(group, &c->counts[side])
			counter_add(&both, group->key, group->count);
	size_t tests = 0;
	counter_each(group, &both)
		tests += group->count >= MIN_TESTED_CRASHES;
	c->threshold = FALSE_ALARM_RATE / (double)max_u64(tests, 1);
	counter_each(group, &both)
		classify(c, group->key);
	discount(c, CHANGE_WORSE, CHANGE_GONE, TO);
	discount(c, CHANGE_BETTER, CHANGE_NEW, FROM);
	if (both.failed)
		db_fail_for_memory(c->db);
	counter_deinit(&both);
}

static int by_weight(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	return COMPARE(b->is_significant, a->is_significant) ?:
	       COMPARE(b->difference, a->difference) ?: COMPARE(a->group, b->group);
}

static void list_changes(struct comparer *c, enum change_kind kind)
{
	struct comparison *comparison = c->comparison;
	struct change_list *list = &comparison->lists[kind];
	struct arena *arena = comparison->query->arena;
	list->total = c->pairs[kind].count;
	list->changes = db_array(c->db, arena, MAX_CHANGES, sizeof *list->changes);
	vector_sort(&c->pairs[kind], by_weight);
	vector_each(pair, &c->pairs[kind]) {
		comparison->culprits += kind <= CHANGE_WORSE && pair->is_significant;
		struct group_change change = {
			.counts = { pair->counts[FROM], pair->counts[TO] },
			.is_significant = pair->is_significant,
		};
		if (list->changes && list->count < MAX_CHANGES &&
		    group_read(c->db, pair->group, arena, &change.group))
			list->changes[list->count++] = change;
	}
	if (c->pairs[kind].failed)
		db_fail_for_memory(c->db);
	vector_deinit(&c->pairs[kind]);
}

void comparison_read(struct db *db, void *context)
{
	struct comparison *comparison = context;
	struct comparer c = { .comparison = comparison, .db = db };
	struct filter filter;
	filter_init(&filter, db, comparison->query);
	groups_find_ignored(db, &c.ignored);
	find_releases(&c, NULL);
	filter_scan_all(&filter, count_by_release, &c);
	if (choose_product(&c)) {
		find_releases(&c, comparison->product);
		filter_scan_all(&filter, count_by_group, &c);
	}
	if (comparison->crashes[TO] > 0)
		classify_all(&c);
	for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
		list_changes(&c, kind);
	bool is_thin = comparison->crashes[FROM] < MIN_COMPARED_CRASHES ||
		       comparison->crashes[TO] < MIN_COMPARED_CRASHES;
	comparison->verdict = comparison->culprits ? VERDICT_WORSE
			      : is_thin		   ? VERDICT_TOO_LITTLE_DATA
						   : VERDICT_NO_WORSE;
	struct counter *counters[] = { &c.sides, &c.crashes, &c.ignored, &c.counts[FROM],
				       &c.counts[TO] };
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		if (counters[i]->failed)
			db_fail_for_memory(db);
		counter_deinit(counters[i]);
	}
	filter_deinit(&filter);
}
