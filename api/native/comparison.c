#include "store/search/comparison.h"

#include "api/native/groups.h"
#include "api/native/native.h"
#include "api/native/searching.h"

#include <inttypes.h>

static void write_share(struct call *call, struct json_writer *w, const char *key, int64_t count,
			int64_t crashes)
{
	double share = crashes ? (double)count / (double)crashes : 0;
	jw_raw(w, key, bytes_of_string(arena_printf(call->arena, "%.6f", share)));
}

static void write_changes(struct call *call, struct json_writer *w, const char *key,
			  const struct comparison *comparison, enum change_kind kind)
{
	const struct change_list *list = &comparison->lists[kind];
	jw_array(w, key);
	for (const struct group_change *change = list->changes;
	     change < list->changes + list->count; change++) {
		jw_object(w, NULL);
		write_group_members(w, &change->group);
		jw_uint(w, "from_count", (uint64_t)change->counts[FROM]);
		jw_uint(w, "to_count", (uint64_t)change->counts[TO]);
		write_share(call, w, "from_share", change->counts[FROM], comparison->crashes[FROM]);
		write_share(call, w, "to_share", change->counts[TO], comparison->crashes[TO]);
		jw_bool(w, "is_significant", change->is_significant);
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void write_side(struct json_writer *w, const char *key, const struct comparison *comparison,
		       enum side side)
{
	jw_object(w, key);
	jw_string(w, "version", comparison->versions[side]);
	jw_uint(w, "crashes", (uint64_t)comparison->crashes[side]);
	jw_uint(w, "ignored", (uint64_t)comparison->ignored[side]);
	jw_end_object(w);
}

static const char *reason_for(const struct comparison *c, struct arena *arena)
{
	if (c->verdict == VERDICT_WORSE)
		return arena_printf(arena, "%zu %s new or worse, by more than chance explains",
				    c->culprits, c->culprits == 1 ? "group is" : "groups are");
	if (c->verdict == VERDICT_NO_WORSE)
		return "no group is new or worse by more than chance explains";
	enum side thin = c->crashes[TO] < c->crashes[FROM] ? TO : FROM;
	return arena_printf(arena,
			    "%s has %" PRId64 " crash%s, and a comparison needs %d of each version",
			    c->versions[thin], c->crashes[thin], c->crashes[thin] == 1 ? "" : "es",
			    MIN_COMPARED_CRASHES);
}

void get_comparison(struct call *call)
{
	static const char *const verdicts[] = {
		[VERDICT_NO_WORSE] = "no_worse",
		[VERDICT_WORSE] = "worse",
		[VERDICT_TOO_LITTLE_DATA] = "too_little_data",
	};
	static const char *const kinds[] = {
		[CHANGE_NEW] = "new",
		[CHANGE_WORSE] = "worse",
		[CHANGE_GONE] = "gone",
		[CHANGE_BETTER] = "better",
	};
	struct query query;
	struct comparison c = {
		.query = &query,
		.versions = { target_parameter(&call->target, "from") ?: "",
			      target_parameter(&call->target, "to") ?: "" },
	};
	if (!*c.versions[FROM] || !*c.versions[TO] ||
	    strcmp(c.versions[FROM], c.versions[TO]) == 0) {
		respond_problem(call->response, 400,
				"name two different versions, as in from=1.0&to=1.1");
		return;
	}
	if (!search_read_query(call, NULL, &query) ||
	    !search_run(call, &query, comparison_read, &c))
		return;
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_string(&w, "product", *c.product ? c.product : NULL);
	write_side(&w, "from", &c, FROM);
	write_side(&w, "to", &c, TO);
	jw_string(&w, "verdict", verdicts[c.verdict]);
	jw_string(&w, "reason", reason_for(&c, call->arena));
	size_t left_out = 0;
	for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
		write_changes(call, &w, kinds[kind], &c, kind);
		left_out += c.lists[kind].total - c.lists[kind].count;
	}
	jw_uint(&w, "others", left_out);
	search_end(&w, &query);
}
