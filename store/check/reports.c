#include "base/text.h"
#include "store/catalog/queue.h"
#include "store/check/inspection.h"
#include "store/jobs/worker.h"

// A report has no checksum, but damage to what is compressed seldom leaves its text in shape: valid
// UTF-8, with no control characters, and every string and bracket closed.
static bool is_in_shape(struct bytes text)
{
	int64_t depth = 0;
	bool is_in_string = false;
	for (size_t at = 0; at < text.size; at++) {
		uint8_t byte = text.data[at];
		size_t size = byte < 0x80 ? 1 : utf8_character_size(bytes_from(text, at));
		if (byte < ' ' || size == 0)
			return false;
		at += size - 1 + (byte == '\\');
		is_in_string ^= byte == '"';
		if (!is_in_string)
			depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
		if (depth < 0)
			return false;
	}
	return text.size > 0 && text.data[0] == '"' && depth == 0 && !is_in_string;
}

static bool is_whole(struct db *db, struct bytes packed, struct buffer *scratch)
{
	struct error err = { 0 };
	scratch->size = 0;
	if (content_unpacked_size(packed) <= MAX_REPLY_SIZE &&
	    content_unpack(packed, scratch, &err))
		return is_in_shape(buffer_bytes(scratch));
	if (err.code == ERR_NO_MEMORY)
		db_fail(db, &err);
	return false;
}

// It stays in its group meanwhile, so no quota judges it again. If the check is interrupted, the
// job is the next check's, or the server's.
static void queue_again(struct db *db, int64_t crash)
{
	db_run(db, "DELETE FROM reports WHERE crash = $1", sql_int(crash));
	db_run(db, "UPDATE crashes SET state = 'queued' WHERE number = $1", sql_int(crash));
	queue_add(db, LANE_REDO, JOB_PROCESS, crash);
}

static void take_damaged(struct inspection *in, int64_t crash, const char *id)
{
	if (can_redo(in, crash)) {
		note_number(in, &in->bad_reports, crash);
		if (in->mends)
			queue_again(in->db, crash);
	} else if (!db_has_failed(in->db)) {
		tell(in, VERDICT_LOST,
		     "the report of crash %s is missing or damaged, and there is no dump to make "
		     "it from",
		     id);
	}
}

bool check_reports(struct inspection *in)
{
	struct buffer scratch = { 0 };
	// One that is queued in that lane was left so by a check which was interrupted.
	struct rows rows = db_query(
		in->db,
		"SELECT number, id, packed FROM crashes LEFT JOIN reports ON crash = number"
		" WHERE number > $1 AND (state = 'processed' OR (state = 'queued' AND EXISTS"
		" (SELECT 1 FROM jobs WHERE kind = $3 AND subject = crashes.number AND lane = $4)))"
		" ORDER BY number LIMIT $2",
		sql_int(in->passed), sql_int(CHECK_PAGE), sql_text(JOB_PROCESS),
		sql_int(LANE_REDO));
	int count = 0;
	for (; rows_next(&rows); count++) {
		in->passed = column_int(&rows, 0);
		if (!is_whole(in->db, column_bytes(&rows, 2), &scratch))
			take_damaged(in, in->passed, column_text(&rows, 1) ?: "");
	}
	buffer_deinit(&scratch);
	in->check->reports += count;
	return count == CHECK_PAGE;
}

bool check_queue(struct inspection *in)
{
	struct rows rows =
		db_query(in->db,
			 "SELECT number FROM crashes WHERE state = 'queued'"
			 " AND NOT EXISTS"
			 " (SELECT 1 FROM jobs WHERE kind = $1 AND subject = crashes.number)",
			 sql_text(JOB_PROCESS));
	int64_t count = 0;
	for (; rows_next(&rows); count++)
		if (in->mends)
			queue_add(in->db, LANE_LIVE, JOB_PROCESS, column_int(&rows, 0));
	found_some(in, "queued crashes that no job would process", count);
	return false;
}
