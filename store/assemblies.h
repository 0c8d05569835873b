// Symbol files that come in chunks, as sentry-cli sends them. A chunk is staged under its SHA-1. An
// assembly is the wish for one file: it keeps the file's chunks from expiring, becomes a job once
// they are all there, and afterwards holds the reason if the file was not kept. Safe from any
// thread that may block.
#pragma once

#include "store/symbol_list.h"

// Long enough for a client that waits to see the reason. By then its cause may have been put right.
#define FAILURE_MINUTES 10

// The numbers are stored.
enum assembly_state {
	ASSEMBLY_WAITING = 0, // for chunks
	ASSEMBLY_RUNNING = 1,
	ASSEMBLY_FAILED = 2,
	ASSEMBLY_PASSED_OVER = 3, // it is sound, but of a kind that says nothing about a stack
	ASSEMBLY_HELD = 4,
};

struct assembly {
	// Set by the caller. Hashes are SHA-1, in lower-case hex.
	const char *sha1, *name;
	struct chunk {
		const char *sha1;
		bool is_missing; // set while it waits
	} * chunks;
	size_t chunk_count;

	enum assembly_state state;
	const char *detail;	   // why it failed or was passed over
	struct listed_file listed; // once it is held

	struct digest id;
	bool is_damaged;
};

struct assembly_order {
	const char *sender; // see store/staging.h
	struct label label;
	struct assembly *assemblies;
	size_t count;
	struct arena *arena; // for the results
};

// Tells how each one stands, and starts those that have their chunks, durably. Fails with ERR_FULL
// if the sender has too many unfinished.
bool assemblies_advance(struct store *store, const struct assembly_order *order, struct error *err);

// For the transactions of the job.

// Its chunks, in order, as a pack; or none, unless it is running.
struct bytes assembly_read(struct db *db, int64_t number, struct arena *arena,
			   struct assembly *assembly, struct label *label);
// Ends the job, and records the state and the detail, unless another run of it has done so.
void assembly_settle(struct db *db, int64_t number, const struct assembly *assembly);
