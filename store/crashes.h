// Reading the crashes that are held. Safe from any thread that may block. Results live in the
// caller's arena, and an id that is not held fails with ERR_NOT_FOUND.
#pragma once

#include "store/blobs/content.h"
#include "store/groups.h"

struct crash {
	int64_t number;
	const char *id;
	const char *state; // "queued", "processed", "failed" or "dropped"
	int64_t received, crashed_at;
	const char *error, *signature, *product, *version, *install_id; // each may be NULL
	struct group group; // its number is 0 until the crash has one
};

struct attachment {
	const char *name;
	uint64_t size;
};

struct crash_details {
	struct crash crash;
	struct bytes annotations, warnings; // as submitted; see store/string_pack.h
	struct attachment *attachments;
	size_t attachment_count;
	struct bytes packed_report; // see content_unpack; empty unless it is processed
	struct bytes lost_modules;  // see lookups_lost
	unsigned capped;	    // a bit for each novelty that its sender had too many of
	bool dump_has_expired;	    // with its attachments, so its report is final
	bool is_dropped;	    // and so only `crash` is known, and not all of that
};

bool crash_get(struct store *store, const char *id, struct arena *arena,
	       struct crash_details *details, struct error *err);

// These run in their caller's transaction.
bool crash_read(struct db *db, int64_t number, struct arena *arena, struct crash *crash);
bool crash_read_dropped(struct db *db, const char *id, struct arena *arena, struct crash *crash);
void crash_fail_for_absence(struct db *db, const char *id);

// Erases a crash that its sender is about to be refused, unless it has been sent again meanwhile:
// that sender may have been told that it is kept.
bool crash_withdraw(struct store *store, const char *id, const char *sender, struct error *err);
