// The advisory locks by which nodes keep order. Each has one of these as its first key.
#pragma once

#define TURN_LOCK "1970172784" // for a transaction that writes
#define DOOR_LOCK "1970172785" // for one in which a node joins
#define NODE_LOCK "1970172786" // held by a node's presence, on the node's number
// These are shared. The second key is what the node has of that kind.
#define FORMAT_LOCK "1970172787"
#define EDITION_LOCK "1970172788"
#define VERSION_LOCK "1970172789"
#define SETTINGS_LOCK "1970172790"
#define WIRE_LOCK "1970172791" // its number, for each of its other connections

#define TAKE_TURN "SELECT pg_advisory_xact_lock(" TURN_LOCK ", 0)"
// A query for those that are held in this database.
#define HELD_LOCKS                                                                \
	"SELECT classid::bigint AS kind, objid::bigint AS key, pid FROM pg_locks" \
	" WHERE locktype = 'advisory' AND objsubid = 2 AND granted"               \
	" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
#define FROM_HELD(lock) " FROM (" HELD_LOCKS ") AS held WHERE kind = " lock

#define CONDEMNED "0" // as the `since` of a loose blob
#define THIS_NODE "current_setting('unspool.node')::int"
// For a row with a `holder`. A node's lock goes with its connection.
#define HOLDER_HAS_GONE \
	"(holder <> " THIS_NODE " AND pg_try_advisory_xact_lock_shared(" NODE_LOCK ", holder))"
