// The order of a product's versions, which docs/triage.md describes. Every function runs in its
// caller's transaction.
#pragma once

#include "store/catalog/db.h"

// In place of a product or a version that came when its sender had brought too many new ones.
#define OTHER_NAME "(other)"

// Records the first sighting of a version.
void version_add(struct db *db, const char *product, const char *version, int64_t seen);

// Negative if `a` is the earlier, and 0 if both spell one version. Numbers go by value and
// prereleases as in semver. Hashes and other names go by the first crash seen with each, and one
// that has not been seen is yet to come. NULL, "" and OTHER_NAME precede every version.
//
// Where a product mixes numbers and hashes, the order need not be transitive.
int versions_compare(struct db *db, const char *product, const char *a, const char *b);
// Whether one's first sighting would be the other's too, as with a hash and its first digits.
bool versions_share_name(const char *a, const char *b);
// Whether it can be ordered only once a crash has come with it, and none has.
bool version_awaits_sighting(struct db *db, const char *product, const char *version);
