#include "unwind/snapshot/sentry_values.h"

#include <ctype.h>
#include <time.h>

#define LATEST_TIME 253402300799 // the end of 9999

json_t *sentry_list(json_t *value)
{
	json_t *list = json_is_object(value) ? json_object_get(value, "values") : value;
	return json_is_array(list) ? list : NULL;
}

static int64_t parse_time(const char *text)
{
	struct tm fields = { 0 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &fields);
	if (!rest)
		return 0;
	int64_t fraction = 0, unit = MICROSECONDS;
	if (*rest == '.')
		while (isdigit((uint8_t) * ++rest))
			fraction += (*rest - '0') * (unit /= 10);
	int64_t seconds = timegm(&fields) - (strptime(rest, "%z", &zone) ? zone.tm_gmtoff : 0);
	return seconds > 0 && seconds <= LATEST_TIME ? seconds * MICROSECONDS + fraction : 0;
}

int64_t sentry_time(const json_t *value)
{
	if (json_is_string(value))
		return parse_time(json_string_value(value));
	double seconds = json_number_value(value);
	return seconds > 0 && seconds <= LATEST_TIME ? (int64_t)(seconds * MICROSECONDS + 0.5) : 0;
}
