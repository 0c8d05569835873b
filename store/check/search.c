// What search keeps, against the crashes. The ledger follows from their rows, and the postings from
// shapes and from the terms that each crash has posted. Those two come from unwinding, so a crash
// that has lost either is processed again.
#include "base/counter.h"
#include "store/catalog/queue.h"
#include "store/check/inspection.h"
#include "store/digest.h"
#include "store/search/entries.h"
#include "store/search/ledger.h"
#include "store/search/postings.h"
#include "store/search/releases.h"

#include <inttypes.h>

struct audit {
	struct inspection *in;
	struct db *db;
	struct bitset sound_shapes;
	struct counter shape_uses, release_uses;
	struct bitset doubted;	 // crashes whose shape or terms are lost, or may be another's
	struct bitset shapeless; // those of them that have no shape at all
};

static void check_shapes(struct audit *audit)
{
	struct db *db = audit->db;
	int64_t damaged = 0;
	struct rows rows = db_query(db, "SELECT number, sha256, traits FROM shapes");
	while (rows_next(&rows)) {
		struct digest digest;
		struct error err;
		if (!digest_of(column_bytes(&rows, 2), &digest, &err))
			db_fail(db, &err);
		if (bytes_equal(digest_bytes(&digest), column_bytes(&rows, 1))) {
			note_number(audit->in, &audit->sound_shapes, column_int(&rows, 0));
			continue;
		}
		damaged++;
		if (audit->in->mends)
			db_run(db, "DELETE FROM shapes WHERE number = $1",
			       sql_int(column_int(&rows, 0)));
	}
	found_some(audit->in, "damaged shapes", damaged);
}

// The ledger

struct ledger_row {
	struct line lines[LEDGER_ROW_LINES];
	struct period bounds; // of those held, both ends included; zeroed if there are none
	bool is_misshapen;
};

#define IN_THIS_ROW " WHERE first_crash >= $1 AND first_crash < $2"

static void read_stored_row(struct db *db, int64_t first, struct ledger_row *row)
{
	*row = (struct ledger_row){ 0 };
	struct rows rows =
		db_query(db, "SELECT first_crash, earliest, latest, lines FROM ledger" IN_THIS_ROW,
			 sql_int(first), sql_int(first + LEDGER_ROW_LINES));
	while (rows_next(&rows)) {
		struct bytes lines = column_bytes(&rows, 3);
		if (column_int(&rows, 0) != first ||
		    lines.size != LEDGER_ROW_LINES * sizeof(struct packed_line)) {
			row->is_misshapen = true;
			continue;
		}
		row->bounds = (struct period){ column_int(&rows, 1), column_int(&rows, 2) };
		for (size_t i = 0; i < LEDGER_ROW_LINES; i++)
			row->lines[i] = ledger_line(lines.data, i);
	}
}

static bool lines_agree(struct line a, struct line b)
{
	return a.is_held == b.is_held && a.is_imported == b.is_imported &&
	       a.crashed_at == b.crashed_at && a.group == b.group && a.release == b.release &&
	       a.shape == b.shape && a.installation == b.installation;
}

// It gives their terms to the crashes that were stored before there was search.
static bool is_upgrading(struct db *db)
{
	return db_int(db, "SELECT 1 FROM jobs WHERE kind IN ($1, $2)", sql_text(JOB_UPGRADE_MODULE),
		      sql_text(JOB_UPGRADE_CRASHES));
}

#define CRASH_COLUMNS                                                                           \
	"c.number, crashed_at, group_number, is_imported, install_id, coalesce(c.product, '')," \
	" coalesce(c.version, ''), r.number, EXISTS (SELECT 1 FROM crash_terms WHERE crash = "  \
	"c.number)"

enum {
	NUMBER,
	CRASHED_AT,
	GROUP,
	IS_IMPORTED,
	INSTALL_ID,
	PRODUCT,
	VERSION,
	RELEASE,
	HAS_TERMS,
};

static struct line true_line(struct audit *audit, const struct rows *row, struct line stored)
{
	int64_t crash = column_int(row, NUMBER), release = column_int(row, RELEASE);
	if (!column_int(row, GROUP))
		return entry_line(column_int(row, CRASHED_AT), 0, false, (struct bytes){ 0 });
	struct line line = entry_line(column_int(row, CRASHED_AT), column_int(row, GROUP),
				      column_int(row, IS_IMPORTED), column_bytes(row, INSTALL_ID));
	if (!release && audit->in->mends)
		release = release_take(audit->db, column_text(row, PRODUCT),
				       column_text(row, VERSION), 0);
	line.release = (uint32_t)release;
	line.shape = bitset_has(&audit->sound_shapes, stored.shape) ? stored.shape : 0;
	counter_add(&audit->release_uses, line.release, 1);
	counter_add(&audit->shape_uses, line.shape, 1);
	if (!line.shape)
		note_number(audit->in, &audit->shapeless, crash);
	if (!line.shape || !lines_agree(line, stored) ||
	    (!column_int(row, HAS_TERMS) && !is_upgrading(audit->db)))
		note_number(audit->in, &audit->doubted, crash);
	return line;
}

static void work_out_row(struct audit *audit, int64_t first, const struct ledger_row *stored,
			 struct ledger_row *row)
{
	*row = (struct ledger_row){ 0 };
	struct rows rows = db_query(
		audit->db,
		"SELECT " CRASH_COLUMNS " FROM crashes c LEFT JOIN submissions ON crash = c.number"
		" LEFT JOIN releases r ON r.product = coalesce(c.product, '')"
		" AND r.version = coalesce(c.version, '') WHERE c.number >= $1 AND c.number < $2",
		sql_int(first), sql_int(first + LEDGER_ROW_LINES));
	for (bool is_first = true; rows_next(&rows); is_first = false) {
		size_t position = (size_t)column_int(&rows, NUMBER) % LEDGER_ROW_LINES;
		struct line line = true_line(audit, &rows, stored->lines[position]);
		row->lines[position] = line;
		row->bounds.since =
			is_first ? line.crashed_at : earliest(row->bounds.since, line.crashed_at);
		row->bounds.until = latest(row->bounds.until, line.crashed_at);
	}
}

// Returns whether it was right.
static bool check_ledger_row(struct audit *audit, int64_t first)
{
	struct ledger_row stored, row;
	read_stored_row(audit->db, first, &stored);
	work_out_row(audit, first, &stored, &row);
	bool is_right = !stored.is_misshapen && stored.bounds.since == row.bounds.since &&
			stored.bounds.until == row.bounds.until;
	for (size_t i = 0; i < LEDGER_ROW_LINES; i++)
		is_right &= lines_agree(stored.lines[i], row.lines[i]);
	if (is_right || !audit->in->mends)
		return is_right;
	db_run(audit->db, "DELETE FROM ledger" IN_THIS_ROW, sql_int(first),
	       sql_int(first + LEDGER_ROW_LINES));
	for (int64_t i = 0; i < LEDGER_ROW_LINES; i++)
		ledger_write(audit->db, first + i, row.lines[i]);
	db_save_draft(audit->db);
	return false;
}

static void check_ledger(struct audit *audit)
{
	int64_t wrong = 0;
	for (int64_t first = 0; first < INT64_MAX / 2; first += LEDGER_ROW_LINES) {
		struct rows next = db_query(audit->db,
					    "SELECT min(n) FROM (SELECT min(number) AS n FROM "
					    "crashes WHERE number >= $1"
					    " UNION ALL SELECT min(first_crash) FROM ledger WHERE "
					    "first_crash >= $1) AS starts",
					    sql_int(first));
		if (!rows_next(&next) || !column_text(&next, 0))
			break;
		first = earliest(column_int(&next, 0), INT64_MAX / 2) / LEDGER_ROW_LINES *
			LEDGER_ROW_LINES;
		wrong += !check_ledger_row(audit, first);
	}
	found_some(audit->in, "rows of the ledger that differ from their crashes", wrong);
}

// The last use takes a shape or a release away, so a wrong count would one day take it too soon.
struct used_table {
	const char *what, *list, *set, *remove;
};

static void check_uses(struct audit *audit, const struct counter *uses, struct used_table table)
{
	struct db *db = audit->db;
	int64_t wrong = 0;
	if (uses->failed)
		db_fail_for_memory(db);
	for (struct rows rows = db_query(db, table.list); rows_next(&rows);) {
		int64_t number = column_int(&rows, 0), count = counter_get(uses, (uint64_t)number);
		if (count > 0 && count == column_int(&rows, 1))
			continue;
		wrong++;
		if (audit->in->mends)
			db_run(db, count > 0 ? table.set : table.remove, sql_int(number),
			       sql_int(count));
	}
	found_some(audit->in, table.what, wrong);
}

static void check_all_uses(struct audit *audit)
{
	struct rows rows = db_query(audit->db, "SELECT release_number, crashes FROM tallies");
	while (rows_next(&rows))
		counter_add(&audit->release_uses, (uint64_t)column_int(&rows, 0),
			    column_int(&rows, 1));
	check_uses(audit, &audit->release_uses,
		   (struct used_table){ "releases that miscount their crashes",
					"SELECT number, uses FROM releases",
					"UPDATE releases SET uses = $2 WHERE number = $1",
					"DELETE FROM releases WHERE number = $1" });
	check_uses(audit, &audit->shape_uses,
		   (struct used_table){ "shapes that miscount their crashes",
					"SELECT number, uses FROM shapes",
					"UPDATE shapes SET uses = $2 WHERE number = $1",
					"DELETE FROM shapes WHERE number = $1" });
}

static const char all_terms[] = "SELECT 0, crash, terms FROM crash_terms"
				" UNION ALL SELECT 1, number, traits FROM shapes";

// The table is in the order of terms and their sources in that of owners. Sums that do not depend
// on order compare the two without sorting either.
static void check_postings(struct audit *audit)
{
	struct db *db = audit->db;
	uint64_t sum = 0;
	for (struct rows rows = db_query(db, all_terms); rows_next(&rows);)
		sum += postings_sum_of(db, column_int(&rows, 0), column_bytes(&rows, 2),
				       column_int(&rows, 1));
	if ((sum == postings_sum(db) && postings_list_each_trait(db)) ||
	    !found(audit->in, "the table of terms differs from what crashes have posted"))
		return;
	db_script(db, "DELETE FROM postings; DELETE FROM traits");
	for (struct rows rows = db_query(db, all_terms); rows_next(&rows);)
		postings_add(db, column_int(&rows, 0), column_bytes(&rows, 2),
			     column_int(&rows, 1));
}

static void renew_entries(struct audit *audit)
{
	struct inspection *in = audit->in;
	struct db *db = audit->db;
	int64_t poorer = 0;
	each_member(crash, &audit->doubted)
	{
		if (can_redo(in, crash)) {
			note_number(in, &in->bad_entries, crash);
			if (in->mends) {
				entry_await_report(db, crash);
				queue_add(db, LANE_REDO, JOB_PROCESS, crash);
			}
			continue;
		}
		bool has_shape = !bitset_has(&audit->shapeless, (uint64_t)crash);
		poorer += !has_shape ||
			  !db_int(db, "SELECT 1 FROM crash_terms WHERE crash = $1", sql_int(crash));
		if (in->mends)
			entry_salvage(db, crash, has_shape);
	}
	if (poorer > 0 && !db_has_failed(db))
		tell(in, VERDICT_LOST,
		     "crashes with no dump, which a search no longer finds by all that is in "
		     "their reports: %" PRId64,
		     poorer);
}

bool check_search(struct inspection *in)
{
	struct audit audit = { .in = in, .db = in->db };
	check_shapes(&audit);
	check_ledger(&audit);
	check_all_uses(&audit);
	check_postings(&audit);
	renew_entries(&audit);
	bitset_deinit(&audit.sound_shapes);
	counter_deinit(&audit.shape_uses);
	counter_deinit(&audit.release_uses);
	bitset_deinit(&audit.doubted);
	bitset_deinit(&audit.shapeless);
	return false;
}
