// Who waits and who is shed, with a clock that the test moves.
#include "server/shedding.h"
#include "tests/unit/unit.h"

#define CLAIMS 40
#define THREADS 5
#define GRACE 1000

static const struct holdings limits = {
	{ [MEMORY] = 16 * MIB, [DISK] = GIB, [FILES] = 4, [SOCKETS] = CLAIMS }
};
static const struct wish to_read = { .memory = true };

static struct budget budget;
static struct shedding shedding;
static struct claim claims[CLAIMS];
static uint64_t now;
static size_t shed_order[CLAIMS], shed_count;

static void note_shed(struct claim *claim, enum resource resource)
{
	(void)resource;
	shed_order[shed_count++] = (size_t)(claim - claims);
	budget_leave_line(&budget, claim);
	budget_set(&budget, claim, (struct holdings){ 0 });
}

static void begin(void)
{
	memset(claims, 0, sizeof claims);
	budget_init(&budget, limits, THREADS);
	shedding = (struct shedding){ .grace = GRACE, .shed = note_shed };
	now = shed_count = 0;
	for (size_t i = 0; i < CLAIMS; i++)
		budget_add(&budget, &claims[i]);
}

static void hold(size_t who, uint64_t memory, uint64_t disk, uint64_t files)
{
	budget_set(&budget, &claims[who], (struct holdings){ { memory, disk, files, 1 } });
}

static bool ask(size_t who, struct wish wish)
{
	return budget_ask(&budget, &claims[who], wish);
}

// The first few claims send at these rates, in bytes a second.
static void run_for(uint64_t time, const uint64_t *rates, size_t count)
{
	for (uint64_t end = now + time; now < end; now += 100) {
		for (size_t i = 0; i < count; i++) {
			pace_run(&claims[i].pace, now, true);
			pace_credit(&claims[i].pace, now, rates[i] / 10, claims[i].held.of[MEMORY]);
		}
		shed_worst(&shedding, &budget, now);
	}
}

TEST(small_requests_go_ahead_of_large_ones_that_wait)
{
	begin();
	for (size_t i = 0; i < 10; i++)
		hold(i, MIB, 0, 0);
	assert_true(ask(0, to_read) && claims[0].has_pass);
	assert_true(ask(1, to_read) && claims[1].has_pass);
	assert_false(ask(2, to_read));
	assert_false(ask(3, to_read));
	assert_true(ask(20, to_read) && !claims[20].has_pass);
	assert_null(budget_call_next(&budget));

	hold(0, 0, 0, 0);
	assert_ptr_equal(budget_call_next(&budget), &claims[2]);
	assert_true(ask(2, to_read));
}

TEST(a_pass_covers_what_is_taken_after_it_was_given)
{
	begin();
	hold(0, 9 * MIB, 0, 0);
	hold(1, 3 * MIB, 0, 0);
	assert_true(ask(1, to_read) && claims[1].has_pass);
	hold(1, 3 * MIB + PASS_SIZE, 0, 0);
	assert_true(ask(1, to_read) && claims[1].has_pass);
	assert_int_equal(budget.held.of[MEMORY], 12 * MIB);
	hold(1, 3 * MIB + PASS_SIZE + 1, 0, 0);
	assert_true(ask(1, to_read) && claims[1].is_leader);
}

TEST(a_pass_goes_back_once_there_is_room_without_it)
{
	begin();
	hold(0, 9 * MIB, 0, 0);
	hold(1, MIB, 0, 0);
	assert_true(ask(1, to_read) && claims[1].has_pass);
	hold(1, 100 * KIB, 0, 0);
	assert_false(claims[1].has_pass);
}

TEST(a_pass_goes_back_after_a_step_that_took_nothing_more)
{
	begin();
	hold(0, 13 * MIB, 0, 0);
	hold(1, 100 * KIB, 0, 0);
	for (uint64_t more = 0; more <= 1; more++) {
		assert_true(ask(1, (struct wish){ .memory = true, .thread = BRIEF_STEP }));
		hold(1, 100 * KIB, 0, 0);
		assert_true(claims[1].has_pass);
		budget_end_step(&budget, &claims[1]);
		hold(1, 100 * KIB + more, 0, 0);
		assert_int_equal(claims[1].has_pass, more);
	}
}

TEST(requests_that_each_need_more_than_their_share_all_finish_within_the_limit)
{
	const uint64_t need = 5 * MIB, step = 64 * KIB;
	bool is_done[CLAIMS] = { 0 };
	size_t done = 0;
	begin();
	for (size_t turn = 0; done < CLAIMS; turn++) {
		assert_in_range(turn, 0, 1000000);
		struct claim *claim = budget_call_next(&budget) ?: &claims[turn % CLAIMS];
		size_t who = (size_t)(claim - claims);
		if (is_done[who] || !ask(who, to_read))
			continue;
		is_done[who] = claim->held.of[MEMORY] >= need;
		done += is_done[who];
		hold(who, is_done[who] ? 0 : claim->held.of[MEMORY] + step, 0, 0);
		uint64_t sum = 0;
		for (size_t i = 0; i < CLAIMS; i++)
			sum += claims[i].held.of[MEMORY];
		assert_in_range(sum, 0, limits.of[MEMORY] + MAX_LEADERS * need + 4 * step);
	}
	assert_int_equal(budget.held.of[MEMORY], 0);
	assert_int_equal(budget.free_passes, 2);
	assert_int_equal(budget.leaders, 0);
}

TEST(only_leaders_go_past_the_limit_on_files)
{
	begin();
	hold(0, KIB, 0, 4);
	for (size_t i = 1; i <= MAX_LEADERS; i++) {
		assert_true(ask(i, (struct wish){ .files = 1 }));
		hold(i, KIB, 0, 1);
		assert_true(ask(i, to_read));
		hold(i, MIB, 0, 1);
	}
	assert_false(ask(9, (struct wish){ .files = 1 }));
	assert_true(budget_is_awaited(&budget, FILES));
	hold(1, 0, 0, 0);
	assert_ptr_equal(budget_call_next(&budget), &claims[9]);
}

TEST(large_uploads_take_turns_on_a_disk_with_little_room)
{
	const struct wish to_write = { .disk = true };
	begin();
	for (size_t i = 0; i < 4; i++)
		hold(i, KIB, 100 * MIB, 0);
	assert_true(ask(0, to_write) && !claims[0].is_leader);
	budget.disk_room = 100 * MIB;
	assert_true(ask(0, to_write) && claims[0].is_leader);
	assert_true(ask(1, to_write) && claims[1].is_leader);
	assert_false(ask(2, to_write));
	assert_true(ask(4, to_write));
}

TEST(bulk_steps_leave_threads_for_brief_ones)
{
	const struct wish bulk = { .thread = BULK_STEP };
	begin();
	for (size_t i = 0; i < 6; i++)
		assert_int_equal(ask(i, bulk), i < THREADS - 2);
	assert_true(ask(6, (struct wish){ .thread = BRIEF_STEP }));
	budget_end_step(&budget, &claims[0]);
	assert_false(ask(0, bulk)); // it goes to the back
	assert_ptr_equal(budget_call_next(&budget), &claims[3]);
}

TEST(the_stalled_are_shed_first_the_slow_later_and_the_brisk_never)
{
	const uint64_t rates[] = { 100 * KIB, 5 * KIB, 500, 10, 0 };
	begin();
	for (size_t i = 0; i < COUNT_OF(rates); i++)
		hold(i, KIB, 0, 0);
	run_for(60000, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 0);

	budget.is_socket_awaited = true;
	run_for(2 * GRACE, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 2);
	run_for(60000, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 4);
	assert_memory_equal(shed_order, ((size_t[]){ 4, 3, 2, 1 }), 4 * sizeof(size_t));
}

TEST(of_the_stalled_the_one_that_holds_most_is_shed_and_no_more_than_are_needed)
{
	const uint64_t rates[] = { 0, 0, 0 };
	begin();
	hold(0, 4 * MIB, 0, 0);
	hold(1, 9 * MIB, 0, 0);
	hold(2, 4 * MIB, 0, 0);
	run_for(GRACE, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 0);
	run_for(60000, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 1);
	assert_int_equal(shed_order[0], 1);
}

TEST(wave_after_wave_of_the_stalled_gets_less_time)
{
	const uint64_t rates[CLAIMS] = { 0 };
	begin();
	for (uint64_t allowed = GRACE; allowed >= GRACE / 8; allowed /= 2) {
		size_t wave = shed_count;
		claims[wave].pace = (struct pace){ 0 };
		hold(wave, 17 * MIB, 0, 0);
		run_for(allowed, rates, wave + 1);
		assert_int_equal(shed_count, wave);
		while (shed_count == wave)
			run_for(100, rates, wave + 1);
		assert_in_range(claims[wave].pace.lag[STALLED], allowed, allowed + 100);
	}
}

// The first two claims lead, and the next two have used up their passes.
static void waste_the_passes(void)
{
	begin();
	hold(20, 13 * MIB, 0, 0);
	for (size_t i = 0; i < 4; i++) {
		assert_true(ask(i, to_read));
		hold(i, PASS_SIZE + 1, 0, 0);
		assert_int_equal(ask(i, to_read), i < MAX_LEADERS);
	}
}

TEST(passes_that_cannot_be_used_are_taken_back_for_newcomers)
{
	const uint64_t rates[] = { MIB, MIB };
	waste_the_passes();
	run_for(60000, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 0);
	assert_false(ask(4, to_read));
	run_for(100, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 2);
	assert_ptr_equal(budget_call_next(&budget), &claims[4]);
}

TEST(no_pass_is_taken_back_while_a_leader_is_about_to_finish)
{
	const uint64_t rates[] = { MIB }; // the other waits only for the server
	waste_the_passes();
	assert_false(ask(4, to_read));
	run_for(60000, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 0);

	hold(1, PASS_SIZE + 1, GIB, 0);
	run_for(3 * GRACE, rates, COUNT_OF(rates));
	assert_int_equal(shed_count, 2);
}

TEST(bytes_sent_early_buy_no_time)
{
	struct pace pace = { 0 };
	pace_run(&pace, 0, true);
	pace_credit(&pace, 0, GIB, 0);
	pace_run(&pace, GRACE + 1, false);
	assert_int_equal(pace_standing(&pace, GRACE), STALLED);
	pace_credit(&pace, 60000, 16 * KIB, 0); // the server has kept it waiting since
	assert_int_equal(pace_standing(&pace, GRACE), BRISK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_requests_go_ahead_of_large_ones_that_wait),
		cmocka_unit_test(a_pass_goes_back_once_there_is_room_without_it),
		cmocka_unit_test(
			requests_that_each_need_more_than_their_share_all_finish_within_the_limit),
		cmocka_unit_test(only_leaders_go_past_the_limit_on_files),
		cmocka_unit_test(large_uploads_take_turns_on_a_disk_with_little_room),
		cmocka_unit_test(bulk_steps_leave_threads_for_brief_ones),
		cmocka_unit_test(the_stalled_are_shed_first_the_slow_later_and_the_brisk_never),
		cmocka_unit_test(
			of_the_stalled_the_one_that_holds_most_is_shed_and_no_more_than_are_needed),
		cmocka_unit_test(wave_after_wave_of_the_stalled_gets_less_time),
		cmocka_unit_test(passes_that_cannot_be_used_are_taken_back_for_newcomers),
		cmocka_unit_test(a_pass_goes_back_after_a_step_that_took_nothing_more),
		cmocka_unit_test(no_pass_is_taken_back_while_a_leader_is_about_to_finish),
		cmocka_unit_test(a_pass_covers_what_is_taken_after_it_was_given),
		cmocka_unit_test(bytes_sent_early_buy_no_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
