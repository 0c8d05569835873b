// The orderings that a running server meets only by chance, made to happen.
#include "store/catalog/catalog.h"
#include "store/catalog/queue.h"
#include "store/catalog/schema.h"
#include "store/clock.h"
#include "store/reports.h"
#include "store/symbols.h"
#include "tests/unit/unit.h"

#include <semaphore.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lapsed_lease_passes_to_the_next_claim),
		cmocka_unit_test(
			a_restarted_job_keeps_its_age_and_cannot_be_ended_by_its_last_holder),
		cmocka_unit_test(a_report_that_an_upload_overtook_is_not_current),
		cmocka_unit_test(a_sweep_queues_the_outdated_reports_and_no_others),
		cmocka_unit_test(a_bad_change_does_not_fail_those_that_share_its_commit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
