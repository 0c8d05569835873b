#include "store/search/dates.h"

#include "base/cursor.h"
#include "store/clock.h"

#include <ctype.h>

static uint8_t peek(struct cursor c)
{
	return cursor_u8(&c);
}

static bool take(struct cursor *c, const char *any)
{
	bool is_next = peek(*c) && strchr(any, peek(*c));
	cursor_skip(c, is_next);
	return is_next;
}

static int take_number(struct cursor *c, size_t digits, int low, int high)
{
	int value = 0;
	while (digits-- > 0 && !c->failed) {
		if (!isdigit(peek(*c)))
			cursor_fail(c);
		value = 10 * value + cursor_u8(c) - '0';
	}
	if (value < low || value > high)
		cursor_fail(c);
	return c->failed ? low : value;
}

static bool parse_age(struct bytes text, int64_t now, struct period *period)
{
	static const char units[] = "smhdwy";
	static const int64_t seconds[] = {
		1, 60, HOUR_SECONDS, DAY_SECONDS, 7 * DAY_SECONDS, 365 * DAY_SECONDS,
	};
	if (text.size < 2 || text.size > 10)
		return false;
	struct cursor c = cursor_over(text, false);
	int64_t count = take_number(&c, text.size - 1, 0, INT32_MAX);
	const char *unit = peek(c) ? strchr(units, peek(c)) : NULL;
	if (!unit)
		return false;
	period->since = period->until = latest(now - count * seconds[unit - units], 0);
	return true;
}

// Seconds ahead of UTC.
static int64_t take_zone(struct cursor *c)
{
	int64_t sign = take(c, "+") ? 1 : -(int64_t)take(c, "-");
	if (!sign) {
		take(c, "z");
		return 0;
	}
	int64_t minutes = INT64_C(60) * take_number(c, 2, 0, 23);
	if (take(c, ":") || cursor_more(c))
		minutes += take_number(c, 2, 0, 59);
	return sign * 60 * minutes;
}

static bool parse_date(struct bytes text, struct period *period)
{
	struct cursor c = cursor_over(text, false);
	struct tm time = { .tm_year = take_number(&c, 4, 1970, 9999) - 1900, .tm_mday = 1 };
	int *finest = &time.tm_year;
	int64_t zone = 0;
	if (take(&c, "-"))
		*(finest = &time.tm_mon) = take_number(&c, 2, 1, 12) - 1;
	if (take(&c, "-"))
		*(finest = &time.tm_mday) = take_number(&c, 2, 1, 31);
	if (finest == &time.tm_mday && take(&c, "t ")) {
		*(finest = &time.tm_hour) = take_number(&c, 2, 0, 23);
		if (take(&c, ":"))
			*(finest = &time.tm_min) = take_number(&c, 2, 0, 59);
		if (take(&c, ":"))
			*(finest = &time.tm_sec) = take_number(&c, 2, 0, 59);
		for (bool in_fraction = take(&c, "."); in_fraction;)
			in_fraction = take(&c, "0123456789");
		zone = take_zone(&c);
	}
	int day = time.tm_mday;
	period->since = timegm(&time) - zone;
	bool day_exists = time.tm_mday == day; // timegm makes February 30 a day in March
	++*finest;
	period->until = timegm(&time) - zone;
	return day_exists && !c.failed && !cursor_more(&c);
}

bool period_parse(struct bytes text, int64_t now, struct period *period)
{
	int64_t today = now - now % DAY_SECONDS;
	if (bytes_equal(text, bytes_of_string("today")))
		*period = (struct period){ today, today + DAY_SECONDS };
	else if (bytes_equal(text, bytes_of_string("yesterday")))
		*period = (struct period){ today - DAY_SECONDS, today };
	else
		return parse_age(text, now, period) || parse_date(text, period);
	return true;
}
