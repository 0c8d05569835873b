#include "clients/cli/cells.h"

#include "base/moment.h"
#include "clients/cli/members.h"

#include <time.h>

#define MAX_SPARKS 10

static void add_age(struct table *table, int64_t seconds)
{
	static const struct {
		int seconds;
		char name;
	} units[] = { { 365 * 86400, 'y' }, { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' } };
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (seconds / units[i].seconds >= 2) {
			table_add(table, "%jd%c ago", (intmax_t)(seconds / units[i].seconds),
				  units[i].name);
			return;
		}
	}
	table_add(table, "now");
}

void table_add_time(struct table *table, const char *text)
{
	int64_t then;
	if (!text || !moment_parse(text, &then))
		table_add(table, "-");
	else if (terminal_width() > 0)
		add_age(table, time(NULL) - then);
	else
		table_add(table, "%.10s %.5s", text, text + strlen("2026-01-31T"));
}

void append_status(struct buffer *text, const json_t *group)
{
	const char *status = member_text(group, "status") ?: "",
		   *fixed_in = member_text(group, "fixed_in");
	if (strcmp(status, "open") == 0 && member_text(group, "regressed_at"))
		buffer_text(text, "regressed");
	else if (strcmp(status, "resolved") == 0 && fixed_in)
		buffer_printf(text, "resolved in %s", fixed_in);
	else
		buffer_text(text, status);
}

void table_add_status(struct table *table, const json_t *group)
{
	struct buffer text = { 0 };
	append_status(&text, group);
	table_add(table, "%s", buffer_string(&text));
	buffer_deinit(&text);
}

void table_add_share(struct table *table, double share)
{
	if (share > 0 && share < 0.001)
		table_add(table, "<0.1%%");
	else
		table_add(table, "%.1f%%", 100 * share);
}

void append_sparkline(struct buffer *line, const json_t *counts, size_t width)
{
	static const char *const sparks[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	// Counted from the end, so that it is the oldest spark that may cover less time.
	width = min_u64(width, WIDEST_SPARKLINE);
	size_t size = json_array_size(counts), each = (size + width - 1) / width, used = 0;
	double sums[WIDEST_SPARKLINE] = { 0 }, highest = 1;
	for (size_t age = 0; age < size; age++) {
		double count = json_number_value(json_array_get(counts, size - 1 - age));
		used = age / each + 1;
		sums[used - 1] += count > 0 ? count : 0;
		highest = sums[used - 1] > highest ? sums[used - 1] : highest;
	}
	const size_t steps = COUNT_OF(sparks) - 2;
	while (used-- > 0)
		buffer_text(
			line,
			sparks[sums[used] > 0 ? 1 + (size_t)(sums[used] / highest * (double)steps)
					      : 0]);
}

void table_add_sparkline(struct table *table, const json_t *counts)
{
	struct buffer line = { 0 };
	append_sparkline(&line, counts, MAX_SPARKS);
	table_add(table, "%s", buffer_string(&line));
	buffer_deinit(&line);
}
