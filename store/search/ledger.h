// The ledger: 24 bytes for each crash that is kept, by its number, in rows of 512. It is all that
// filtering and counting read, so a million crashes are two thousand rows. Every function runs in
// its caller's transaction.
#pragma once

#include "store/catalog/db.h"
#include "store/search/query.h"

#include <endian.h>

#define LEDGER_ROW_LINES 512

struct line {
	bool is_held, is_imported;
	uint32_t crashed_at;		// Unix seconds
	uint32_t group, release, shape; // 0 while it is queued
	uint64_t installation;		// 62 bits of a hash, or 0
};

// As it is stored, little-endian.
struct packed_line {
	uint32_t crashed_at, group, release, shape;
	uint64_t installation_and_flags;
} __attribute__((packed, may_alias));

static inline struct line ledger_line(const uint8_t *row, size_t position)
{
	const struct packed_line *packed = (const struct packed_line *)row + position;
	uint64_t rest = le64toh(packed->installation_and_flags);
	return (struct line){
		.is_held = rest & 1,
		.is_imported = rest & 2,
		.crashed_at = le32toh(packed->crashed_at),
		.group = le32toh(packed->group),
		.release = le32toh(packed->release),
		.shape = le32toh(packed->shape),
		.installation = rest >> 2,
	};
}

// Returns the line that was there. A zeroed line erases it.
struct line ledger_write(struct db *db, int64_t crash, struct line line);

// The rows that may hold crashes of the period, from the one that holds `last_crash` down. The
// first column of each is the number of its first crash.
struct rows ledger_rows(struct db *db, struct period period, int64_t last_crash);
// Its LEDGER_ROW_LINES lines, until the next call; or NULL, if there is no such row.
const uint8_t *ledger_lines(struct db *db, int64_t first_crash);
// No crash that is kept or counted is earlier. It is 0 if there are none.
int64_t ledger_earliest(struct db *db);
bool ledger_is_empty(struct db *db);
