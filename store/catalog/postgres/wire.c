#include "store/catalog/postgres/wire.h"

#include "store/clock.h"

#include <poll.h>

#define OLDEST_SERVER 14
#define LOOK_INTERVAL 100 // milliseconds

// The SQL is written for plans that walk an index, whatever the values. Left to itself, PostgreSQL
// would keep a plan that suited a table while it was empty.
static const char settings[] = "SET plan_cache_mode = force_generic_plan; SET jit = off;"
			       "SET enable_seqscan = off; SET enable_bitmapscan = off;"
			       "SET enable_hashjoin = off; SET enable_mergejoin = off;"
			       "SET max_parallel_workers_per_gather = 0;"
			       // A node that has frozen or vanished must not keep its locks.
			       "SET idle_in_transaction_session_timeout = '10s';"
			       "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2;"
			       "SET tcp_keepalives_count = 3; SET tcp_user_timeout = '15s';"
			       // Any other setting syncs at least this server's disk.
			       "SELECT set_config('synchronous_commit', 'on', false)"
			       " WHERE current_setting('synchronous_commit') = 'off'";

void wire_close(struct wire *wire)
{
	if (wire->handle)
		pq.finish(wire->handle);
	wire->handle = NULL;
}

static bool fail_for(struct wire *wire, const char *cause, struct error *err)
{
	error_set(err, ERR_AWAY, "PostgreSQL is away: %.*s", (int)strcspn(cause, "\n"), cause);
	wire_close(wire);
	return false;
}

bool wire_fail(struct wire *wire, struct error *err)
{
	return fail_for(wire, pq.errorMessage(wire->handle), err);
}

// A sign in a password that is not encoded has the rest of it taken for one of these.
static bool may_hold_password(const PQconninfoOption *option)
{
	const char *value = option->val ?: "";
	if (strcmp(option->keyword, "port") == 0)
		return value[strspn(value, "0123456789,")];
	return (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0) &&
	       strchr(value, '@');
}

// libpq's own messages would quote it.
static bool check_url(const char *url, struct error *err)
{
	PQconninfoOption *options = pq.conninfoParse(url, NULL);
	bool is_sound = options;
	for (const PQconninfoOption *option = options; is_sound && option->keyword; option++)
		is_sound = !may_hold_password(option);
	pq.conninfoFree(options);
	return is_sound ||
	       error_set(err, ERR_INVALID,
			 "--database takes postgresql://USER@HOST:PORT/NAME, with only libpq's "
			 "parameters after it, and a password's signs percent-encoded");
}

static bool check_server(const struct wire *wire, struct error *err)
{
	const char *encoding = pq.parameterStatus(wire->handle, "server_encoding") ?: "";
	int version = pq.serverVersion(wire->handle) / 10000;
	if (version < OLDEST_SERVER)
		return error_set(err, ERR_UNSUPPORTED, "this is PostgreSQL %d; use %d or later",
				 version, OLDEST_SERVER);
	return strcmp(encoding, "UTF8") == 0 ||
	       error_set(err, ERR_UNSUPPORTED,
			 "the database's encoding is %.32s; make one with `createdb "
			 "--encoding UTF8 --template template0`",
			 encoding);
}

static void ignore_notice(void *unused, const char *message)
{
	(void)unused;
	(void)message;
}

bool wire_open(struct wire *wire, const char *url, struct error *err)
{
	if (!libpq_load(err) || !check_url(url, err))
		return false;
	// The URL overrides those before it.
	const char *const names[] = {
		"connect_timeout", "fallback_application_name", "target_session_attrs",
		"dbname",	   "client_encoding",		NULL,
	};
	const char *const values[] = { "5", "unspoold", "read-write", url, "UTF8", NULL };
	wire->handle = pq.connectdbParams(names, values, true);
	if (pq.status(wire->handle) != CONNECTION_OK || pq.setnonblocking(wire->handle, true) != 0)
		return wire_fail(wire, err);
	pq.setNoticeProcessor(wire->handle, ignore_notice, NULL);
	if (check_server(wire, err) && wire_script(wire, settings, err))
		return true;
	wire_close(wire);
	return false;
}

bool wire_is_stale(struct wire *wire)
{
	return poll(&(struct pollfd){ pq.socket(wire->handle), POLLIN, 0 }, 1, 0) != 0;
}

static bool await_socket(struct wire *wire, short events, struct error *err)
{
	struct pollfd socket = { pq.socket(wire->handle), events, 0 };
	for (int64_t silence = 0; poll(&socket, 1, LOOK_INTERVAL) <= 0;) {
		silence += LOOK_INTERVAL;
		if ((wire->patience && silence >= wire->patience) ||
		    (wire->watched && *wire->watched != wire->expected))
			return fail_for(wire, "it does not answer", err);
	}
	return true;
}

bool wire_receive(struct wire *wire, PGresult **result, struct error *err)
{
	*result = NULL;
	while (pq.isBusy(wire->handle)) {
		int unsent = pq.flush(wire->handle);
		if (unsent < 0)
			return wire_fail(wire, err);
		if (!pq.isBusy(wire->handle)) // as sending also reads
			break;
		if (!await_socket(wire, unsent ? POLLIN | POLLOUT : POLLIN, err))
			return false;
		if (!pq.consumeInput(wire->handle))
			return wire_fail(wire, err);
	}
	if (pq.status(wire->handle) != CONNECTION_OK)
		return wire_fail(wire, err);
	*result = pq.getResult(wire->handle);
	return true;
}

// Only the first line of a message is kept, as its details may quote a row.
bool wire_check(const PGresult *result, struct error *err)
{
	ExecStatusType status = pq.resultStatus(result);
	if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
		return true;
	const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *severity = pq.resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED) ?: "";
	const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE) ?: "";
	if (strcmp(severity, "ERROR") != 0 || strcmp(state, "25006") == 0) // it became a standby
		return error_set(err, ERR_AWAY, "PostgreSQL is away: %s",
				 message ?: "the connection broke");
	return error_set(err, strcmp(state, "54000") == 0 ? ERR_LIMIT : ERR_IO,
			 "the catalog failed: %s", message ?: "");
}

bool wire_script(struct wire *wire, const char *sql, struct error *err)
{
	if (!pq.exitPipelineMode(wire->handle) || !pq.sendQuery(wire->handle, sql))
		return wire_fail(wire, err);
	bool ok = true;
	for (PGresult *result; wire_receive(wire, &result, err) && result; pq.clear(result))
		ok = ok && wire_check(result, err);
	if (!ok && err->code == ERR_AWAY)
		wire_close(wire);
	return wire->handle && (pq.enterPipelineMode(wire->handle) || wire_fail(wire, err)) && ok;
}

bool wire_listen(struct wire *wire, int wake_fd, int64_t milliseconds, struct error *err)
{
	struct pollfd both[] = { { pq.socket(wire->handle), POLLIN, 0 }, { wake_fd, POLLIN, 0 } };
	poll(both, COUNT_OF(both), (int)latest(milliseconds, 0));
	return !both[0].revents || pq.consumeInput(wire->handle) || wire_fail(wire, err);
}
