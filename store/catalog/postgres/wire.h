// A connection to PostgreSQL that never waits for ever. It is in libpq's pipeline mode, so commands
// gather until their results are wanted. A wire belongs to one thread at a time.
//
// Whatever shows that the connection has been lost fails with ERR_AWAY, and closes it.
#pragma once

#include "store/catalog/postgres/libpq.h"

struct wire {
	PGconn *handle; // NULL while it is closed

	// A statement may rightly take long, so only one wire has a time limit. The others wait for
	// as long as that one gets answers, which is while `*watched` is still `expected`.
	int64_t patience; // milliseconds of silence, or 0
	const _Atomic int32_t *watched;
	int32_t expected;
};

// Fails with another code than ERR_AWAY only if the URL or the server will never do.
bool wire_open(struct wire *wire, const char *url, struct error *err);
void wire_close(struct wire *wire);
// Closes it, and fails with libpq's last message.
bool wire_fail(struct wire *wire, struct error *err);

// For one that is idle: whether the server has closed it, or is about to.
bool wire_is_stale(struct wire *wire);
// Sends what has gathered, and takes the next result, which is NULL at the end of each command's.
bool wire_receive(struct wire *wire, PGresult **result, struct error *err);
// Whether a command succeeded.
bool wire_check(const PGresult *result, struct error *err);
// Runs statements that take no values. No result may be outstanding.
bool wire_script(struct wire *wire, const char *sql, struct error *err);
// Waits until the server sends something, `wake_fd` can be read, or the time is up.
bool wire_listen(struct wire *wire, int wake_fd, int64_t milliseconds, struct error *err);
