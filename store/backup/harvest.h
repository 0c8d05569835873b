// Copies the blobs that a destination lacks, a page of owners at a time, in the order in which they
// were stored. A blob never changes and its owner's number is never used again, so what has been
// passed need not be looked at twice. A harvest belongs to one thread.
#pragma once

#include "store/backup/backup.h"
#include "store/view.h"

enum crop {
	CROP_CRASHES,
	CROP_SYMBOLS,
	CROP_COUNT,
};

struct harvest {
	struct view *source;
	const struct folder *destination;
	struct backup_summary *summary;
	int64_t passed[CROP_COUNT]; // the highest number of an owner
	bool has_missed;	    // a blob that its transaction had was gone
};

// Takes what the source has by now. It holds no transaction while it copies.
bool harvest_ahead(struct harvest *harvest, struct error *err);
// Takes the rest of what the caller's transaction sees.
bool harvest_rest(struct harvest *harvest, struct error *err);
