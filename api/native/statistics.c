// The routes that count crashes: by group, over time, and by the value of a field.
#include "api/native/groups.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/searching.h"
#include "store/search/ranking.h"
#include "store/search/survey.h"

#define SHARES_IN_A_GROUP 10

static void write_counts(struct json_writer *w, const char *key, const int64_t *counts,
			 const struct time_axis *axis)
{
	jw_array(w, key);
	for (size_t i = 0; i < axis->count; i++)
		jw_uint(w, NULL, (uint64_t)counts[i]);
	jw_end_array(w);
}

static void write_axis(struct json_writer *w, const struct time_axis *axis)
{
	jw_time(w, "start", axis->start);
	jw_uint(w, "step", (uint64_t)axis->step);
}

static void write_seen(struct json_writer *w, int64_t count, int64_t first, int64_t last)
{
	jw_uint(w, "count", (uint64_t)count);
	if (count > 0) {
		jw_time(w, "first_seen", first);
		jw_time(w, "last_seen", last);
	} else {
		jw_null(w, "first_seen");
		jw_null(w, "last_seen");
	}
}

static void write_figures(struct json_writer *w, const struct group *group,
			  const struct figures *figures)
{
	write_group_members(w, group);
	write_seen(w, figures->count, figures->first, figures->last);
	jw_uint(w, "dropped", (uint64_t)figures->dropped);
	jw_uint(w, "expired", (uint64_t)figures->expired);
	jw_uint(w, "installations", (uint64_t)figures->installations);
	if (figures->installations_is_estimate)
		jw_bool(w, "installations_is_estimate", true);
	jw_object(w, "all_time");
	write_seen(w, group->kept + group->dropped + group->expired, group->first_seen,
		   group->last_seen);
	jw_end_object(w);
}

static bool read_order(struct call *call, enum ranking_order *order)
{
	static const char *const names[] = {
		[BY_COUNT] = "count",		[BY_INSTALLATIONS] = "installations",
		[BY_FIRST_SEEN] = "first_seen", [BY_LAST_SEEN] = "last_seen",
		[BY_NEWEST] = "newest",
	};
	const char *name = target_parameter(&call->target, "sort") ?: "";
	for (*order = 0; *order < COUNT_OF(names); ++*order)
		if (!*name || strcmp(name, names[*order]) == 0)
			return true;
	return respond_problem(
		call->response, 400,
		"sort is one of: count, installations, first_seen, last_seen, newest");
}

void list_groups(struct call *call)
{
	struct query query;
	struct ranking ranking = { .query = &query, .max_notes = USUAL_MAX_NOTES };
	if (!list_read_paging(call, &ranking.page) || !read_order(call, &ranking.order) ||
	    !search_read_query(call, NULL, &query) ||
	    !search_run(call, &query, ranking_read, &ranking))
		return;
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < ranking.page.count; i++) {
		const struct ranked_group *ranked = &ranking.groups[i];
		jw_object(&w, NULL);
		write_figures(&w, &ranked->group, &ranked->figures);
		jw_string(&w, "signal", ranked->signal);
		jw_string(&w, "diagnosis", ranked->diagnosis);
		if (ranking.has_previous)
			jw_uint(&w, "previous_count", (uint64_t)ranked->previous_count);
		write_counts(&w, "timeline", ranked->timeline, &ranking.axis);
		jw_end_object(&w);
	}
	list_end_items(&w, &ranking.page);
	jw_uint(&w, "crashes", (uint64_t)ranking.crashes);
	jw_object(&w, "timeline");
	write_axis(&w, &ranking.axis);
	jw_end_object(&w);
	search_end(&w, &query);
}

static void write_timeline(struct json_writer *w, const struct survey *survey)
{
	write_axis(w, &survey->axis);
	write_counts(w, "counts", survey->timeline, &survey->axis);
	jw_array(w, "versions");
	for (size_t i = 0; i < survey->version_count; i++) {
		jw_object(w, NULL);
		jw_string(w, "version", survey->versions[i].version);
		write_counts(w, "counts", survey->versions[i].timeline, &survey->axis);
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void write_breakdown(struct json_writer *w, const struct breakdown *breakdown)
{
	jw_string(w, "field", breakdown->field);
	jw_uint(w, "crashes", (uint64_t)breakdown->crashes);
	jw_bool(w, "is_sample", breakdown->is_sample);
	jw_array(w, "values");
	for (size_t i = 0; i < breakdown->share_count; i++) {
		jw_object(w, NULL);
		jw_string(w, "value", breakdown->shares[i].value);
		jw_uint(w, "count", (uint64_t)breakdown->shares[i].count);
		jw_end_object(w);
	}
	jw_end_array(w);
	jw_uint(w, "other_values", breakdown->others);
}

static bool read_fields(struct call *call, struct survey *survey)
{
	for (size_t i = 0; i < call->target.parameter_count; i++) {
		const struct field *parameter = &call->target.parameters[i];
		if (strcmp(parameter->name, "by") != 0 || !*parameter->value)
			continue;
		if (survey->field_count == MAX_BREAKDOWNS)
			return respond_problem(call->response, 400, "give `by` at most %d times",
					       MAX_BREAKDOWNS);
		survey->fields[survey->field_count++] = parameter->value;
	}
	return true;
}

static bool run_survey(struct call *call, struct survey *survey)
{
	if (!list_read_positive(call, "step", &survey->step))
		return respond_problem(call->response, 400, "step must be a number of seconds");
	return search_read_query(call, NULL, survey->query) &&
	       search_run(call, survey->query, survey_read, survey);
}

void get_group(struct call *call)
{
	struct query query;
	struct survey survey = {
		.query = &query,
		.max_shares = SHARES_IN_A_GROUP,
		.picks_fields = true,
	};
	if (!read_group_id(call, &survey.group_number) || !read_fields(call, &survey) ||
	    !run_survey(call, &survey))
		return;
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_figures(&w, &survey.group, &survey.figures);
	jw_string(&w, "latest_crash", survey.latest_crash);
	jw_string(&w, "typical_crash", survey.typical_crash);
	jw_uint(&w, "typical_count", (uint64_t)survey.typical_count);
	jw_array(&w, "merged");
	for (const struct group *merged = survey.merged;
	     merged < survey.merged + survey.merged_count; merged++) {
		jw_object(&w, NULL);
		write_group_identity(&w, merged);
		jw_end_object(&w);
	}
	jw_end_array(&w);
	jw_object(&w, "timeline");
	write_timeline(&w, &survey);
	jw_end_object(&w);
	jw_array(&w, "breakdowns");
	for (size_t i = 0; i < survey.field_count; i++) {
		jw_object(&w, NULL);
		write_breakdown(&w, &survey.breakdowns[i]);
		jw_end_object(&w);
	}
	jw_end_array(&w);
	search_end(&w, &query);
}

void get_timeline(struct call *call)
{
	struct query query;
	struct survey survey = { .query = &query };
	if (!run_survey(call, &survey))
		return;
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_timeline(&w, &survey);
	search_end(&w, &query);
}

void get_breakdown(struct call *call)
{
	struct query query;
	struct page page;
	struct survey survey = { .query = &query };
	if (!list_read_paging(call, &page) || !read_fields(call, &survey))
		return;
	if (survey.field_count != 1) {
		respond_problem(
			call->response, 400,
			"say once what to count by, as in by=os; /api/v1/fields has the names");
		return;
	}
	survey.max_shares = page.limit;
	if (strcmp(survey.fields[0], "version") == 0)
		survey.ordered_as = target_parameter(&call->target, "ordered_as");
	if (!run_survey(call, &survey))
		return;
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_breakdown(&w, &survey.breakdowns[0]);
	search_end(&w, &query);
}
