#include "base/moment.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

// In `shape`, a 0 stands for any digit.
static bool starts_like(const char *text, const char *shape)
{
	for (; *shape; shape++, text++)
		if (*shape == '0' ? !isdigit((uint8_t)*text) : toupper((uint8_t)*text) != *shape)
			return false;
	return true;
}

static int number_at(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

static bool parse_zone(const char *text, int *seconds)
{
	*seconds = 0;
	if (*text != '+' && *text != '-')
		return starts_like(text, "Z") && !text[1];
	if (!starts_like(text + 1, "00:00") || text[6])
		return false;
	int hours = number_at(text + 1), minutes = number_at(text + 4);
	*seconds = (*text == '-' ? -60 : 60) * (60 * hours + minutes);
	return hours < 24 && minutes < 60;
}

bool moment_parse(const char *text, int64_t *seconds)
{
	static const char shape[] = "0000-00-00T00:00:00";
	if (!starts_like(text, shape))
		return false;
	const struct tm given = {
		.tm_year = number_at(text) - 1900,
		.tm_mon = number_at(text + 5) - 1,
		.tm_mday = number_at(text + 8),
		.tm_hour = number_at(text + 11),
		.tm_min = number_at(text + 14),
	};
	int second = number_at(text + 17), zone;
	const char *rest = text + strlen(shape);
	if (starts_like(rest, ".0"))
		rest += 1 + strspn(rest + 1, "0123456789");
	if (second > 60 || !parse_zone(rest, &zone))
		return false;
	struct tm carried = given; // timegm makes 30 February into a day of March
	*seconds = timegm(&carried) + second - zone;
	return carried.tm_mon == given.tm_mon && carried.tm_mday == given.tm_mday &&
	       carried.tm_min == given.tm_min;
}
