// The orderings that a running server meets only by chance, made to happen.
#include "store/catalog/catalog.h"
#include "store/catalog/queue.h"
#include "store/catalog/schema.h"
#include "store/catalog/sqlite/checkpoints.h"
#include "store/catalog/sqlite/file.h"
#include "store/clock.h"
#include "store/reports.h"
#include "store/search/ledger.h"
#include "store/symbols.h"
#include "store/watches.h"
#include "tests/unit/unit.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY "id:ABC"

static struct db *begin(void)
{
	struct error err;
	struct db *db = db_open(":memory:", &err);
	assert_non_null(db);
	assert_true(schema_migrate(db, &err));
	db_begin_write(db, false);
	return db;
}

static void end(struct db *db)
{
	struct error err;
	if (!db_end(db, &err))
		fail_msg("%s", err.message);
	db_close(db);
}

static void add_crash(struct db *db, int64_t number, struct lookup lookup)
{
	db_run(db,
	       "INSERT INTO crashes (number, id, received, crashed_at, state)"
	       " VALUES ($1, $1, 0, 0, 'processed')",
	       sql_int(number));
	lookups_save(db, number, &lookup, 1);
}

static struct lookup look_up(struct db *db, const char *key)
{
	struct answer answer;
	symbols_answer(db, bytes_of_string(key), &answer);
	return (struct lookup){ bytes_of_string(key), answer.hash };
}

static int64_t upload(struct db *db, const char *files_hash)
{
	int64_t module = module_save(
		db,
		&(struct module){ .id = "code:abc", .files_hash = files_hash, .index_version = 1 });
	module_add_key(db, module, KEY);
	return module;
}

TEST(a_lapsed_lease_passes_to_the_next_claim)
{
	struct db *db = begin();
	struct job first, second;
	queue_add(db, LANE_LIVE, JOB_PROCESS, 7);
	assert_int_equal(queue_claim(db, LANE_REDO, NEVER, &first, 1), 0);
	assert_int_equal(queue_claim(db, LANE_LIVE, 1, &first, 1), 1);
	assert_int_equal(queue_claim(db, LANE_LIVE, NEVER, &second, 1), 1);
	assert_int_equal(queue_claim(db, LANE_LIVE, NEVER, &(struct job){ 0 }, 1), 0);

	assert_false(queue_holds_lease(db, &first));
	queue_finish(db, &first);
	assert_true(queue_holds_lease(db, &second));
	queue_finish(db, &second);
	assert_int_equal(db_int(db, "SELECT count(*) FROM jobs"), 0);
	end(db);
}

TEST(a_restarted_job_keeps_its_age_and_cannot_be_ended_by_its_last_holder)
{
	struct db *db = begin();
	struct job first, second;
	queue_restart(db, LANE_NOTIFY, JOB_SPIKES, SPIKES_LOOK);
	db_run(db, "UPDATE jobs SET created = 7");
	assert_int_equal(queue_claim(db, LANE_NOTIFY, NEVER, &first, 1), 1);
	queue_restart(db, LANE_NOTIFY, JOB_SPIKES, SPIKES_LOOK);
	queue_finish(db, &first);
	assert_int_equal(queue_claim(db, LANE_NOTIFY, NEVER, &second, 1), 1);
	assert_int_equal(second.created, 7);
	end(db);
}

TEST(a_report_that_an_upload_overtook_is_not_current)
{
	struct db *db = begin();
	struct lookup absent = look_up(db, KEY);
	assert_true(lookups_are_current(db, &absent, 1));
	upload(db, "stripped");
	struct lookup poor = look_up(db, KEY);
	assert_false(lookups_are_current(db, &absent, 1));
	assert_true(lookups_are_current(db, &poor, 1));
	upload(db, "with debug information");
	assert_false(lookups_are_current(db, &poor, 1));
	end(db);
}

TEST(a_sweep_queues_the_outdated_reports_and_no_others)
{
	struct db *db = begin();
	for (int64_t crash = 1; crash <= 1000; crash++)
		add_crash(db, crash, look_up(db, KEY));
	int64_t module = upload(db, "files");
	add_crash(db, 1001, look_up(db, KEY));
	add_crash(db, 1002, look_up(db, "id:OTHER"));

	size_t steps = 1;
	while (reports_sweep(db, module))
		steps++;
	assert_in_range(steps, 2, 10);
	assert_int_equal(db_int(db, "SELECT count(*) FROM jobs"), 1000);
	assert_int_equal(db_int(db, "SELECT max(subject) FROM jobs"), 1000);
	end(db);
}

struct attempt {
	struct change change;
	int64_t version;
	sem_t *gate;
	bool is_committed;
};

static void insert_version(struct db *db, void *context)
{
	struct attempt *attempt = context;
	if (attempt->gate) {
		sem_wait(attempt->gate);
		attempt->gate = NULL;
	}
	db_run(db, "INSERT INTO migrations VALUES ($1)", sql_int(attempt->version));
}

static void note_result(void *attempt, const struct error *err)
{
	((struct attempt *)attempt)->is_committed = !err;
}

TEST(a_bad_change_does_not_fail_those_that_share_its_commit)
{
	struct error err;
	struct catalog *catalog = catalog_open(":memory:", &err);
	assert_non_null(catalog);
	sem_t gate; // holds the writer until the rest are waiting together
	sem_init(&gate, 0, 0);
	struct attempt attempts[] = {
		{ .version = -1, .gate = &gate },
		{ .version = -2 },
		{ .version = -2 },
		{ .version = -3 },
	};
	for (size_t i = 0; i < COUNT_OF(attempts); i++) {
		attempts[i].change = (struct change){
			.apply = insert_version,
			.settled = note_result,
			.context = &attempts[i],
		};
		catalog_submit(catalog, &attempts[i].change);
	}
	sem_post(&gate);
	catalog_close(catalog);
	for (size_t i = 0; i < COUNT_OF(attempts); i++)
		assert_int_equal(attempts[i].is_committed, i != 2);
}

TEST(an_upload_ends_the_edition_in_its_own_transaction)
{
	struct db *db = begin();
	struct edition edition = { db_edition_number(db), NEVER };
	add_crash(db, 1, look_up(db, KEY));
	assert_true(db_is_at(db, edition));
	upload(db, "files");
	assert_false(db_is_at(db, edition));
	end(db);
}

static uint32_t group_in_ledger(struct db *db, int64_t crash)
{
	size_t position = (size_t)crash % LEDGER_ROW_LINES;
	const uint8_t *lines = ledger_lines(db, crash - (int64_t)position);
	return lines ? ledger_line(lines, position).group : 0;
}

TEST(the_ledger_follows_its_transaction_from_row_to_row)
{
	struct error err = { .code = ERR_IO };
	struct db *db = begin();
	for (uint32_t crash = 1; crash <= 4; crash++)
		ledger_write(db, crash % 2 * LEDGER_ROW_LINES + crash,
			     (struct line){ .is_held = true, .group = crash });
	assert_true(db_end(db, &err));

	db_begin_write(db, false);
	assert_int_equal(ledger_write(db, 4, (struct line){ .is_held = true, .group = 9 }).group,
			 4);
	assert_int_equal(group_in_ledger(db, 4), 9);
	ledger_write(db, 2, (struct line){ 0 });
	db_fail(db, &err);
	assert_false(db_end(db, &err));

	db_begin_write(db, false);
	for (uint32_t crash = 1; crash <= 4; crash++)
		assert_int_equal(group_in_ledger(db, crash % 2 * LEDGER_ROW_LINES + crash), crash);
	end(db);
}

#define BULK_COMMITS 24

// Some commits are larger than the writer's cache, so that pages in the log are written over.
static void write_bulk(struct db *db, void *number)
{
	int64_t size = *(int *)number % 4 ? 2 * MIB : 5 * MIB;
	db_script(db, "CREATE TABLE IF NOT EXISTS bulk (number BIGINT, data BYTEA)");
	for (int64_t row = 0; row < 8; row++)
		db_run(db, "INSERT INTO bulk VALUES ($1, zeroblob($2))", sql_int(*(int *)number),
		       sql_int(size / 8));
	db_run(db, "UPDATE bulk SET data = randomblob(length(data)) WHERE number = $1",
	       sql_int(*(int *)number));
}

static void check_bulk(struct db *db, void *commits)
{
	assert_int_equal(db_int(db, "SELECT count(*) FROM bulk"), 8 * *(int *)commits);
}

TEST(the_log_is_moved_into_the_file_while_commits_go_on)
{
	char folder[] = "/tmp/unspool-XXXXXX", path[64], log[64];
	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof path, "%s/db", folder);
	snprintf(log, sizeof log, "%s/db-wal", folder);
	struct error err;
	struct catalog *catalog = catalog_open(path, &err);
	for (int commits = 1; commits <= BULK_COMMITS; commits++) {
		assert_true(catalog_write_unsynced(catalog, write_bulk, &commits, &err));
		assert_true(catalog_read(catalog, check_bulk, &commits, &err));
	}
	struct stat file;
	assert_int_equal(stat(log, &file), 0);
	assert_true((uint64_t)file.st_size < 64 * MIB); // less than has been written
	assert_true(catalog_purge(catalog, &err));
	catalog_close(catalog);

	struct db *db = db_open(path, &err);
	assert_int_equal(db_int(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
			 1);
	check_bulk(db, &(int){ BULK_COMMITS });
	end(db);
	unlink(path);
	assert_int_equal(rmdir(folder), 0);
}

static struct db *commit_zeros(const char *path, int64_t size)
{
	struct error err;
	struct db *db = db_open(path, &err);
	db_script(db, "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS bulk (data BYTEA)");
	db_begin_write(db, false);
	db_run(db, "INSERT INTO bulk VALUES (zeroblob($1))", sql_int(size));
	assert_true(db_end(db, &err));
	return db;
}

// The two connections stand for the writer, before and after a commit that overtakes the pass.
TEST(no_pass_begins_on_a_log_that_has_all_been_copied)
{
	char folder[] = "/tmp/unspool-XXXXXX", path[64];
	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof path, "%s/db", folder);
	struct db *before = commit_zeros(path, 17 * MIB), *after = commit_zeros(path, 3 * MIB);
	struct checkpoints *checkpoints = checkpoints_start(path, &(struct error){ 0 });
	checkpoints_follow(checkpoints, before);
	checkpoints_pause(checkpoints);
	checkpoints_follow(checkpoints, after);
	assert_int_equal(db_log_size(after), 0); // the writer has finished it itself
	checkpoints_stop(checkpoints);
	db_close(before);
	db_close(after);
	unlink(path);
	assert_int_equal(rmdir(folder), 0);
}

static void count_completion(void *count)
{
	++*(int *)count;
}

TEST(each_report_lets_one_sender_go_on)
{
	struct watches *watches = watches_start(&(struct error){ 0 });
	int ends[3] = { 0 };
	struct completion completions[3];
	struct watch all[3];
	for (int i = 0; i < 3; i++) {
		completions[i] =
			(struct completion){ .notify = count_completion, .context = &ends[i] };
		all[i] = (struct watch){ .crash = 7,
					 .deadline = NEVER,
					 .is_for_any = i > 0,
					 .completion = &completions[i] };
		watches_add(watches, &all[i]);
	}
	watches_notify_any(watches);
	assert_memory_equal(ends, ((int[]){ 0, 1, 0 }), sizeof ends);
	watches_notify(watches, 7, NULL);
	assert_memory_equal(ends, ((int[]){ 1, 1, 0 }), sizeof ends);
	watches_notify_any(watches);
	assert_memory_equal(ends, ((int[]){ 1, 1, 1 }), sizeof ends);
	watches_stop(watches);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lapsed_lease_passes_to_the_next_claim),
		cmocka_unit_test(
			a_restarted_job_keeps_its_age_and_cannot_be_ended_by_its_last_holder),
		cmocka_unit_test(a_report_that_an_upload_overtook_is_not_current),
		cmocka_unit_test(a_sweep_queues_the_outdated_reports_and_no_others),
		cmocka_unit_test(a_bad_change_does_not_fail_those_that_share_its_commit),
		cmocka_unit_test(an_upload_ends_the_edition_in_its_own_transaction),
		cmocka_unit_test(the_ledger_follows_its_transaction_from_row_to_row),
		cmocka_unit_test(the_log_is_moved_into_the_file_while_commits_go_on),
		cmocka_unit_test(no_pass_begins_on_a_log_that_has_all_been_copied),
		cmocka_unit_test(each_report_lets_one_sender_go_on),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
