// Labels come from the route table and never from a request, so no caller can add to them.
#include "api/metrics/exposition.h"
#include "api/metrics/metrics.h"

#include <stdio.h>

#define FIRST_CLASS 2
#define CLASSES 4
#define STATUSES_PER_CLASS 32 // the last that HTTP has given out here is 431

// A route that is never called costs no page. The last is for requests that met none.
static struct route_traffic {
	_Atomic uint64_t replies[CLASSES][STATUSES_PER_CLASS];
	struct histogram times;
	_Atomic bool is_used;
} traffic[MAX_ROUTES + 1];

void api_count_reply(const struct request *request, int64_t time)
{
	struct route_traffic *own = &traffic[request->route ? request->route - routes : MAX_ROUTES];
	unsigned status = (unsigned)request->response.status;
	unsigned class = status / 100 - FIRST_CLASS, rest = status % 100;
	if (class >= CLASSES)
		return;
	// As RFC 9110 has a client do with a status that it does not know.
	rest = rest < STATUSES_PER_CLASS ? rest : 0;
	atomic_fetch_add_explicit(&own->replies[class][rest], 1, memory_order_relaxed);
	histogram_add(&own->times, time);
	atomic_store_explicit(&own->is_used, true, memory_order_relaxed);
}

static struct route route_at(size_t position)
{
	return position < MAX_ROUTES ? routes[position]
				     : (struct route){ .method = "other", .pattern = "other" };
}

static void write_replies(struct family family, size_t position)
{
	struct route route = route_at(position);
	for (unsigned i = 0; i < CLASSES * STATUSES_PER_CLASS; i++) {
		unsigned class = i / STATUSES_PER_CLASS, rest = i % STATUSES_PER_CLASS;
		uint64_t count = traffic[position].replies[class][rest];
		if (count == 0)
			continue;
		char status[16];
		snprintf(status, sizeof status, "%u", (class + FIRST_CLASS) * 100 + rest);
		family_count(family,
			     LABELS({ "method", route.method }, { "route", route.pattern },
				    { "status", status }),
			     count);
	}
}

static void write_times(struct family family, size_t position)
{
	struct route route = route_at(position);
	family_histogram(family, LABELS({ "method", route.method }, { "route", route.pattern }),
			 &traffic[position].times);
}

static void write_routes(struct family family, void (*write)(struct family family, size_t position))
{
	for (size_t i = 0; i < COUNT_OF(traffic); i++)
		if (traffic[i].is_used)
			write(family, i);
}

void expose_traffic(struct buffer *out)
{
	write_routes(family_begin(out, "unspool_http_requests_total", "counter",
				  "Requests that were answered."),
		     write_replies);
	write_routes(family_begin(out, "unspool_http_request_duration_seconds", "histogram",
				  "From a request's first byte to its answer's."),
		     write_times);
}
