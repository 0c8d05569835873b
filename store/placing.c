#include "store/placing.h"

#include "base/log.h"
#include "store/dropped.h"
#include "store/dump_total.h"
#include "store/expired_imports.h"
#include "store/jobs/lanes.h"
#include "store/quotas.h"
#include "store/search/entries.h"
#include "store/search/tallies.h"
#include "store/string_pack.h"
#include "store/triage/regressions.h"
#include "store/versions.h"
#include "store/webhooks/alerts.h"

#define MAX_LISTED_KEY_SIZE 255
#define SMALL_GROUP_SIZE MIB

struct entry {
	const char *product, *version, *signature, *sender;
	int64_t received, crashed_at, size;
	int64_t old_group, old_size;
	unsigned capped;
	bool is_imported;
};

struct judgement {
	struct db *db;
	const struct quota_settings *quota;
	struct hour hour;
	struct entry entry;
};

static void look_for_blobs(struct db *db, void *context)
{
	struct placing *placing = context;
	placing->may_leave_blobs =
		db_int(db,
		       "SELECT 1 FROM crashes JOIN crash_files ON crash = number"
		       " WHERE number = $1 AND group_number IS NULL AND blob_key IS NOT NULL"
		       " AND packed_size IS NULL",
		       sql_int(placing->crash));
}

bool placing_begin(struct placing *placing, struct error *err)
{
	// Even on a full disk, nothing is gained by thinning a small group.
	placing->room = placing->store->bucket
				? UINT64_MAX
				: max_u64(folder_room(&placing->store->folder), SMALL_GROUP_SIZE);
	return !placing->may_leave_blobs ||
	       catalog_read(placing->store->catalog, look_for_blobs, placing, err);
}

static bool read_entry(struct db *db, int64_t crash, struct arena *arena, struct entry *entry)
{
	struct rows row = db_query(
		db,
		"SELECT coalesce(product, ''), coalesce(version, ''), signature, sender, received,"
		" crashed_at, group_number, size, capped,"
		" coalesce((SELECT sum(" STORED_SIZE ") FROM crash_files f"
		"   WHERE f.crash = $1), 0) + length(annotations) +"
		" coalesce((SELECT length(r.packed) FROM reports r WHERE r.crash = $1), 0),"
		" is_imported"
		" FROM crashes JOIN submissions ON crash = number WHERE number = $1",
		sql_int(crash));
	if (!rows_next(&row))
		return false;
	*entry = (struct entry){
		.product = column_copy_text(&row, 0, arena) ?: "",
		.version = column_copy_text(&row, 1, arena) ?: "",
		.signature = column_copy_text(&row, 2, arena) ?: GROUP_UNREADABLE,
		.sender = column_copy_text(&row, 3, arena),
		.received = column_int(&row, 4),
		.crashed_at = column_int(&row, 5),
		.old_group = column_int(&row, 6),
		.old_size = column_int(&row, 7),
		.size = column_int(&row, 9),
		.is_imported = column_int(&row, 10),
	};
	// What symbols make of a crash that was let in whole is not its sender's doing.
	if (entry->old_group && column_int(&row, 8) == 0)
		entry->sender = NULL;
	return true;
}

static bool admits(struct judgement *j, enum novelty novelty)
{
	bool is_admitted = hour_admits(&j->hour, j->quota, novelty);
	j->entry.capped |= (unsigned)!is_admitted << novelty;
	return is_admitted;
}

static void enter_version(struct judgement *j, int64_t crash)
{
	struct entry *entry = &j->entry;
	struct value product = sql_text(entry->product), version = sql_text(entry->version);
	// A backlog arrives in no order, so only its dates can tell which hash came first.
	int64_t seen =
		entry->is_imported ? earliest(entry->received, entry->crashed_at) : entry->received;
	// Plus one, as 0 means that there is none. What is recalled may have been moved back since.
	int64_t after_first = db_recall(
		j->db,
		"SELECT first_received + 1 FROM versions WHERE product = $1 AND version = $2",
		product, version);
	if (after_first) {
		if (seen + 1 < after_first)
			db_run(j->db,
			       "UPDATE versions SET first_received = $3"
			       " WHERE product = $1 AND version = $2 AND first_received > $3",
			       product, version, sql_int(seen));
		return;
	}
	if (admits(j, NEW_VERSION)) {
		version_add(j->db, entry->product, entry->version, seen);
		return;
	}
	if (!db_int(j->db, "SELECT 1 FROM versions WHERE product = $1 LIMIT 1", product))
		entry->product = OTHER_NAME;
	entry->version = OTHER_NAME;
	db_run(j->db, "UPDATE crashes SET product = nullif($2, ''), version = $3 WHERE number = $1",
	       sql_int(crash), sql_text(entry->product), sql_text(OTHER_NAME));
}

static void enter_keys(struct judgement *j, struct bytes keys)
{
	pack_each(key, keys)
		if (strlen(key) <= MAX_LISTED_KEY_SIZE &&
		    !db_recall(j->db, "SELECT 1 FROM annotation_keys WHERE name = $1",
			       sql_text(key)) &&
		    admits(j, NEW_KEY))
			db_run(j->db, "INSERT INTO annotation_keys VALUES ($1)", sql_text(key));
}

static struct group choose_group(struct judgement *j)
{
	struct group group = { .product = j->entry.product, .signature = j->entry.signature };
	group_find(j->db, &group);
	if (!group.number && !admits(j, NEW_GROUP)) {
		group.signature = GROUP_OVERFLOW;
		group_find(j->db, &group);
	}
	return group;
}

// An unreadable snapshot shows no bug, and may be about to be withdrawn.
static bool is_evidence(const struct entry *entry)
{
	return strcmp(entry->signature, GROUP_UNREADABLE) != 0;
}

static bool reopens(const struct judgement *j, int64_t crash, const struct group *group)
{
	const struct entry *entry = &j->entry;
	struct suspect suspect = {
		.crash = crash,
		.received = entry->received,
		.crashed_at = entry->crashed_at,
		.version = *entry->version ? entry->version : NULL,
		.is_quiet = entry->is_imported,
	};
	return group->may_regress && is_evidence(entry) && group->number != entry->old_group &&
	       regression_check(j->db, group->number, &suspect);
}

// Adds it to the counts of its group, which it may found.
static void join(const struct judgement *j, struct group *group, bool is_kept)
{
	const struct entry *entry = &j->entry;
	struct arrival arrival = {
		.origin = entry->old_group,
		.founds_group = !group->number,
		.version = *entry->version ? entry->version : NULL,
	};
	group_add(j->db, group, is_kept, !is_kept, is_kept ? entry->size : 0);
	arrival.group = group->number;
	if (is_evidence(entry) && (entry->old_group || !entry->is_imported))
		alerts_follow(j->db, &arrival);
}

static void keep(struct judgement *j, const struct placing *placing, struct group *group)
{
	int64_t crash = placing->crash;
	const struct entry *entry = &j->entry;
	join(j, group, true);
	db_run(j->db,
	       "UPDATE crashes SET group_number = $2, size = $3, capped = $4 WHERE number = $1",
	       sql_int(crash), sql_int(group->number), sql_int(entry->size),
	       sql_int(entry->capped));
	group_remove(j->db, entry->old_group, entry->old_size, group->number);
	entry_save(j->db, crash, placing->traits, placing->annotations);
}

static void drop(struct judgement *j, struct placing *placing, struct group *group)
{
	join(j, group, false);
	dropped_remember(j->db, placing->crash, group->number,
			 group->signature == j->entry.signature ? NULL : j->entry.signature);
	tally_add(j->db, placing->crash, group->number, true);
	crash_erase(j->db, placing->crash, &placing->erasure);
	placing->was_dropped = true;
}

void placing_apply(struct db *db, struct placing *placing)
{
	placing_deinit(placing);
	struct judgement j = { .db = db, .quota = &placing->store->settings.quota };
	if (!read_entry(db, placing->crash, &placing->arena, &j.entry))
		return;
	struct hour *hour = &j.hour;
	*hour = hour_read(db, j.entry.sender);
	bool was_limited = hour->dropped + hour->capped > 0, is_new = !j.entry.old_group;

	enter_version(&j, placing->crash);
	enter_keys(&j, placing->annotation_keys);
	struct group group = choose_group(&j);
	hour->capped += is_new && j.entry.capped;
	// The crash that proves a fix wrong is worth keeping, whatever the quota.
	bool is_regression = reopens(&j, placing->crash, &group);
	if (!is_new) {
		keep(&j, placing, &group);
	} else if (is_regression || hour_keeps(db, hour, j.quota, &group, placing->room)) {
		keep(&j, placing, &group);
		hour_add_kept(db, hour, group.number, (struct usage_count){ 1, j.entry.size });
	} else {
		drop(&j, placing, &group);
		hour->dropped++;
	}
	if (is_new && j.entry.is_imported)
		group_remove_expired(db, expired_import_forget(db, placing->crash), group.number);
	hour_save(db, hour);
	placing->alerts_due = alerts_queue(db, is_new && !j.entry.is_imported);
	if (!was_limited && hour->dropped + hour->capped > 0)
		placing->newly_limited = hour->sender;
}

static void unkeep(struct db *db, struct hour *hour, const char *id, struct erasure *erasure)
{
	struct rows row = db_query(db,
				   "SELECT number, group_number, size, capped FROM crashes"
				   " WHERE id = $1 AND resends = 0",
				   sql_text(id));
	if (!rows_next(&row))
		return;
	int64_t crash = column_int(&row, 0), group = column_int(&row, 1);
	int64_t size = column_int(&row, 2), capped = column_int(&row, 3);
	// If it was the first of its version, the next crash of that version lists it again.
	hour->novelties[NEW_VERSION] -=
		db_change(db,
			  "DELETE FROM versions WHERE (product, version, first_received) IN ("
			  " SELECT coalesce(product, ''), coalesce(version, ''), received"
			  " FROM crashes WHERE number = $1)",
			  sql_int(crash));
	crash_erase(db, crash, erasure);
	hour_add_kept(db, hour, group, (struct usage_count){ -1, -size });
	hour->capped -= capped != 0;
	if (!(capped & 1 << NEW_GROUP))
		hour->novelties[NEW_GROUP] -=
			!db_int(db, "SELECT 1 FROM crash_groups WHERE number = $1", sql_int(group));
}

void placing_undo(struct db *db, const char *id, const char *sender, struct erasure *erasure)
{
	struct hour hour = hour_read(db, sender);
	// If the hour that counted it has just ended, this one owes nothing.
	if (hour.kept.crashes + hour.dropped == 0)
		hour.sender = NULL;
	unkeep(db, &hour, id, erasure);
	hour.dropped -= dropped_forget(db, id);
	hour_save(db, &hour);
}

void placing_end(struct placing *placing)
{
	const char *sender = placing->newly_limited;
	if (sender)
		log_warning("%s%s is over quota, or one of its groups is outgrowing the disk; "
			    "GET /api/v1/usage has the counts",
			    *sender ? "the token " : "--open-submit", sender);
	if (placing->alerts_due)
		lane_expect_job(placing->store, LANE_NOTIFY, placing->alerts_due);
	if (placing->may_leave_blobs)
		erasure_finish(placing->store, &placing->erasure);
	vector_each(key, &placing->erasure.blobs) // packed ones, in a bucket
		blob_discard_soon(placing->store, key->text);
}

void placing_deinit(struct placing *placing)
{
	placing->newly_limited = NULL;
	placing->alerts_due = 0;
	placing->was_dropped = false;
	erasure_deinit(&placing->erasure);
	arena_deinit(&placing->arena);
}
