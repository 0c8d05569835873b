#include "store/jobs/expiry.h"

#include "store/staging.h"

#include <stdio.h>

// Few enough that crashes which share the commit are not kept waiting.
#define STEP 64

struct step {
	struct blob_key blobs[STEP];
	size_t count;
};

static void expire_files(struct db *db, struct step *step, int64_t now)
{
	char names[STEP][2 * DIGEST_SIZE + 1];
	size_t count = 0;
	struct rows rows = db_query(
		db, "SELECT name FROM staged_files WHERE expires <= $1 ORDER BY expires LIMIT $2",
		sql_int(now), sql_int(STEP));
	while (rows_next(&rows))
		snprintf(names[count++], sizeof *names, "%s", column_text(&rows, 0) ?: "");

	step->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (db_change(db,
			      "UPDATE staged_files SET expires = $2 WHERE name = $1"
			      " AND EXISTS (SELECT 1 FROM assembly_chunks WHERE chunk = $1)",
			      sql_text(names[i]), sql_int(now + STAGING_TIME)))
			continue;
		struct rows row =
			db_query(db, "DELETE FROM staged_files WHERE name = $1 RETURNING blob_key",
				 sql_text(names[i]));
		if (!rows_next(&row))
			continue;
		struct blob_key *blob = &step->blobs[step->count++];
		*blob = blob_key_from(column_text(&row, 0));
		blob_disown(db, blob->text);
	}
}

// If more is due, so is the job.
static void take_step(struct db *db, void *step)
{
	int64_t now = clock_now();
	db_run(db,
	       "DELETE FROM upload_tickets WHERE hash IN"
	       " (SELECT hash FROM upload_tickets WHERE expires <= $1 LIMIT $2)",
	       sql_int(now), sql_int(STEP));
	db_run(db,
	       "DELETE FROM assemblies WHERE number IN"
	       " (SELECT number FROM assemblies WHERE expires <= $1 LIMIT $2)",
	       sql_int(now), sql_int(STEP));
	expire_files(db, step, now);
	staging_schedule(db);
}

enum outcome expire_uploads_job(struct worker *worker, struct job *job, struct error *err)
{
	(void)job;
	struct step step;
	if (!catalog_write_unsynced(worker->store->catalog, take_step, &step, err))
		return OUTCOME_TROUBLE;
	for (size_t i = 0; i < step.count; i++)
		blob_discard(worker->store, step.blobs[i].text);
	staging_wake(worker->store);
	return OUTCOME_DONE;
}
