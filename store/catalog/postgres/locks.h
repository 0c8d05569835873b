// The advisory locks by which nodes keep order. Each has one of these as its first key.
#pragma once

#define TURN_LOCK "1970172784"	  // for a transaction that writes
#define DOOR_LOCK "1970172785"	  // for one in which a node joins
#define NODE_LOCK "1970172786"	  // held by each node, on its own number
#define BUILD_LOCK "1970172787"	  // and shared, on the number of its build
#define EDITION_LOCK "1970172788" // and on the edition that it is at

#define TAKE_TURN "SELECT pg_advisory_xact_lock(" TURN_LOCK ", 0)"
// The second keys of the locks that are held, in a column called `key`.
#define HELD_KEYS(lock)                                                                    \
	"(SELECT objid::bigint AS key FROM pg_locks WHERE locktype = 'advisory'"           \
	" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())" \
	" AND objsubid = 2 AND classid = " lock " AND granted) AS held"

#define CONDEMNED "0" // as the `since` of a loose blob
#define THIS_NODE "current_setting('unspool.node')::int"
// For a row with a `holder`. A node's lock goes with its connection.
#define HOLDER_HAS_GONE \
	"(holder <> " THIS_NODE " AND pg_try_advisory_xact_lock_shared(" NODE_LOCK ", holder))"
