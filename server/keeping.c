#include "server/keeping.h"

#include "store/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define DAY (86400 * SECOND)
#define MAX_AGE (36500 * DAY)
#define EXAMPLES "an age (90s, 15min, 12h, 30d, 8w, 1y), a size (500MiB, 50G), or both: 30d,50G"

static const struct {
	const char *name;
	int64_t length;
} time_units[] = {
	{ "s", SECOND }, { "min", 60 * SECOND }, { "h", 3600 * SECOND },
	{ "d", DAY },	 { "w", 7 * DAY },	 { "y", 365 * DAY },
};

// Returns 0 if it is none.
static int64_t age_from(uint64_t count, const char *unit)
{
	for (size_t i = 0; i < COUNT_OF(time_units); i++)
		if (strcasecmp(unit, time_units[i].name) == 0 &&
		    count <= (uint64_t)(MAX_AGE / time_units[i].length))
			return (int64_t)count * time_units[i].length;
	return 0;
}

// What expires is gone, so "30" and "6M" are refused, and not taken for bytes and megabytes.
static bool is_size_unit(const char *unit)
{
	return *unit && strchr("KMGT", toupper((uint8_t)*unit)) &&
	       (strcasecmp(unit + 1, "iB") == 0 || (!unit[1] && toupper((uint8_t)*unit) != 'M'));
}

static bool read_part(const struct usage *usage, const char *flag, const char *part,
		      struct retention_limit *limit)
{
	char *unit;
	uint64_t count = strtoull(part, &unit, 10);
	if (!isdigit((uint8_t)*part))
		return false;
	int64_t age = age_from(count, unit);
	if (age && !limit->age)
		limit->age = age;
	else if (!age && !limit->size && is_size_unit(unit))
		limit->size = (int64_t)options_size(usage, flag, part);
	else
		return false;
	return true;
}

struct retention_limit read_retention_limit(const struct usage *usage, const char *flag,
					    const char *text)
{
	struct retention_limit limit = { 0 };
	for (const char *at = text; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
		char part[32] = "", next = ',';
		sscanf(at, " %31[^, \t\r\n] %c", part, &next);
		if (next != ',' || !read_part(usage, flag, part, &limit))
			usage_fail(usage, "%s takes " EXAMPLES "; not '%s'", flag, text);
	}
	return limit;
}
