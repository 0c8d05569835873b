#include "server/patrol.h"

#include "base/log.h"
#include "server/connection.h"

#include <inttypes.h>

#define GRACE_SHARE 20 // of the stall timeout
#define REPORT_INTERVAL 60000

static struct connection *first_of(struct server *server)
{
	return (struct connection *)LIST_FIRST(&server->budget.claims);
}

static struct connection *next_of(struct connection *c)
{
	return (struct connection *)LIST_NEXT(&c->claim, peers);
}

static void report_shedding(struct server *server, const char *limit)
{
	uint64_t now = uv_now(&server->loop);
	server->shed_count++;
	if (now < server->next_shed_report)
		return;
	server->next_shed_report = now + REPORT_INTERVAL;
	log_warning("closing the slowest connections, as the %s is used up; %" PRIu64 " so far",
		    limit, server->shed_count);
}

static void shed(struct claim *claim, enum resource resource)
{
	static const char *const limits[] = {
		[MEMORY] = "--request-memory",
		[DISK] = "--request-disk or free space",
		[FILES] = "limit on open files",
		[SOCKETS] = "--max-connections",
	};
	struct connection *c = (struct connection *)claim;
	report_shedding(c->server, limits[resource]);
	c->is_shed = true;
	connection_cut_off(c, 503, "send this request again later: it kept others waiting for",
			   limits[resource]);
}

void patrol_init(struct server *server)
{
	server->shedding =
		(struct shedding){ .grace = server->stall_timeout / GRACE_SHARE, .shed = shed };
}

void patrol_connections(struct server *server)
{
	uint64_t now = uv_now(&server->loop);
	for (struct connection *c = first_of(server); c; c = next_of(c)) {
		if (!c->claim.pace.is_running || c->is_dropped)
			continue;
		connection_credit_output(c);
		if (c->linger_end && now > min_u64(c->linger_end, c->quiet_end))
			connection_drop(c);
		else if (!c->linger_end && c->claim.pace.lag[STALLED] > server->stall_timeout)
			connection_cut_off(c, 408,
					   "the request stalled or trickled for longer than",
					   "--stall-timeout");
	}
	shed_worst(&server->shedding, &server->budget, now);
	connections_call_waiting(server);
}

void close_idle_connections(struct server *server)
{
	for (struct connection *c = first_of(server); c; c = next_of(c))
		if (!c->exchange && !c->linger_end && !c->has_input)
			connection_drop(c);
}

void close_all_connections(struct server *server)
{
	for (struct connection *c = first_of(server); c; c = next_of(c))
		connection_drop(c);
}
