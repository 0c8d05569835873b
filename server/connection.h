// A client's connection, which serves one exchange at a time. It belongs to the loop's thread, and
// frees itself once its socket is closed and nothing else has its exchange.
#pragma once

#include "server/server.h"

// Fails only for want of memory, and leaves the client waiting.
bool connection_accept(struct server *server);

// Goes on with the connections whose requests the store has finished with.
void connections_wake(struct server *server);
// Closes those that are idle, once the server is draining. The rest close after their reply.
void connections_drain(struct server *server);
void connections_drop(struct server *server);
