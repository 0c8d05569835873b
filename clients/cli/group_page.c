#include "clients/cli/group_page.h"

#include "clients/cli/cells.h"
#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#define MAX_VALUES_SHOWN 5

static void begin_field(const char *label)
{
	print(STYLE_FAINT, "  %-13s ", label);
}

static void print_field(const char *label, const char *text)
{
	if (!text)
		return;
	begin_field(label);
	print(STYLE_PLAIN, "%s", text);
	end_line();
}

static void print_status(const json_t *group)
{
	const char *fixed_in = member_text(group, "fixed_in"),
		   *fixed_after = member_text(group, "fixed_after"),
		   *regressed = member_text(group, "regressed_at");
	begin_field("Status");
	print(STYLE_PLAIN, "%s", member_text(group, "status") ?: "?");
	if (regressed)
		print(STYLE_ALARM, ", regressed at %s", regressed);
	if (fixed_in || fixed_after)
		print(STYLE_PLAIN, "%s %s %s", regressed ? " though resolved" : "",
		      fixed_in ? "in" : "after", fixed_in ?: fixed_after);
	end_line();
}

void print_group_state(const json_t *group)
{
	print(STYLE_PLACE, "Group %jd", member_number(group, "id"));
	print(STYLE_STRONG, "  %s", member_text(group, "signature") ?: "?");
	end_line();
	print_field("Product", member_text(group, "product"));
	print_status(group);
	print_field("Assignee", member_text(group, "assignee"));
	print_field("Link", member_text(group, "link"));
}

static void print_counts(const json_t *group)
{
	intmax_t count = member_number(group, "count"), dropped = member_number(group, "dropped"),
		 expired = member_number(group, "expired"),
		 installations = member_number(group, "installations"),
		 all = member_number(json_object_get(group, "all_time"), "count");
	bool is_estimate = json_is_true(json_object_get(group, "installations_is_estimate"));
	begin_field("Crashes");
	print(STYLE_STRONG, "%jd", count);
	if (all > count)
		print(STYLE_PLAIN, " of %jd", all);
	if (dropped > 0)
		print(STYLE_PLAIN, " (%jd dropped over quota)", dropped);
	if (expired > 0)
		print(STYLE_PLAIN, " (%jd expired)", expired);
	if (installations > 0)
		print(STYLE_PLAIN, ", on %s%jd installation%s", is_estimate ? "about " : "",
		      installations, plural(installations, "s"));
	end_line();
	print_field("First seen", member_text(group, "first_seen"));
	print_field("Last seen", member_text(group, "last_seen"));
	print_field("Latest crash", member_text(group, "latest_crash"));
}

static void print_timeline(const json_t *timeline)
{
	struct buffer line = { 0 };
	append_sparkline(&line, json_object_get(timeline, "counts"), WIDEST_SPARKLINE);
	begin_field("Timeline");
	print(STYLE_PLACE, "%s", buffer_string(&line));
	buffer_deinit(&line);
	print(STYLE_FAINT, "  since %s", member_text(timeline, "start") ?: "?");
	end_line();
}

static void print_breakdown(const json_t *breakdown)
{
	const json_t *values = json_object_get(breakdown, "values");
	double crashes = (double)member_number(breakdown, "crashes");
	size_t shown = min_u64(json_array_size(values), MAX_VALUES_SHOWN);
	if (shown == 0 || crashes <= 0)
		return;
	begin_field(member_text(breakdown, "field") ?: "?");
	for (size_t i = 0; i < shown; i++) {
		const json_t *value = json_array_get(values, i);
		print(STYLE_PLAIN, "%s%s", i ? ", " : "", member_text(value, "value") ?: "(none)");
		print(STYLE_FAINT, " %.0f%%",
		      100 * (double)member_number(value, "count") / crashes);
	}
	intmax_t others = member_number(breakdown, "other_values") +
			  (intmax_t)(json_array_size(values) - shown);
	if (others > 0)
		print(STYLE_FAINT, ", and %jd more", others);
	if (json_is_true(json_object_get(breakdown, "is_sample")))
		print(STYLE_FAINT, " (in a sample of %.0f)", crashes);
	end_line();
}

void print_group_page(const json_t *group)
{
	const json_t *item;
	size_t i;
	print_group_state(group);
	json_array_foreach(json_object_get(group, "merged"), i, item) {
		begin_field(i == 0 ? "Merged" : "");
		print(STYLE_PLACE, "%jd", member_number(item, "id"));
		print(STYLE_PLAIN, "  %s", member_text(item, "signature") ?: "?");
		end_line();
	}
	print_counts(group);
	print_timeline(json_object_get(group, "timeline"));
	json_array_foreach(json_object_get(group, "breakdowns"), i, item)
		print_breakdown(item);
}
