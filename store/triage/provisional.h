// To ignore a group, or to resolve it without a version, is a judgement of the crashes that were in
// view. A group that merely inherits one, or inherits a merge into a group that has one, holds it
// only while most of its crashes are not from groups that were judged otherwise. So the order in
// which symbols arrive does not decide whether a stray hides a common bug. Every function runs in
// its caller's transaction.
#pragma once

#include "store/catalog/db.h"

// Whether the status that the group lives under is such a judgement.
bool is_under_judgement(struct db *db, int64_t group);
// For an heir that already has so many crashes from elsewhere.
void provisional_begin(struct db *db, int64_t heir, int64_t unjudged);
// Somebody has set the status of a group, and so of all that are merged into it.
void provisional_confirm(struct db *db, int64_t head);
// For crashes that change groups. Returns whether they count against a provisional status.
bool provisional_count(struct db *db, int64_t origin, int64_t destination, int64_t crashes);
// Undoes what has been outvoted. Call it once those crashes are in the group's counts.
void provisional_review(struct db *db, int64_t group);
