// A connection to a catalog in PostgreSQL. It is made when it is first needed, and again after it
// has been lost. See db.h for the rest, and for its threading.
#pragma once

#include "store/catalog/postgres/pipeline.h"

// What a node's connections have in common. See shared.c.
struct node {
	const char *url;
	_Atomic int32_t number; // 0 while PostgreSQL is away
	int wake_fd;		// for its presence, once `number` has been given up
};

// It fails at once while PostgreSQL is away. The node is borrowed.
struct db *postgres_connect(struct node *node, struct error *err);
// For the presence itself, which goes by a number that the node may not have yet.
struct db *postgres_connect_as(struct node *node, int32_t number, struct error *err);
