// Ends connections that would not end by themselves. For the loop's thread.
#pragma once

#include "server/server.h"

void patrol_init(struct server *server);
// Ends those that have stalled, and the worst of those that keep others waiting.
void patrol_connections(struct server *server);

// Closes those that are idle, once the server is draining. The rest close after their reply.
void close_idle_connections(struct server *server);
void close_all_connections(struct server *server);
