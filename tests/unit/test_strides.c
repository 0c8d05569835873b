// The walker's fast path must give just what full steps give. Both walk random stacks of this very
// program's return addresses, some of them damaged.
#include "base/file.h"
#include "tests/unit/unit.h"
#include "unwind/snapshot/readers.h"
#include "unwind/walk/stride.h"

#define BASE UINT64_C(0x555500000000)
#define STACK UINT64_C(0x7ffc00000000)
#define STACK_WORDS 100000 // enough for the ring of outermost frames to turn
#define POOL_SIZE 48
#define ROUNDS 400

struct outcome {
	struct arena arena;
	struct warnings warnings;
	struct stack stack;
};

static struct bytes program;
static struct buffer index_bytes;
static struct index *own_index;

static int index_this_program(__attribute__((unused)) void **state)
{
	struct error err;
	return !(file_map("/proc/self/exe", &program, &err) &&
		 unspool_build_index(&program, 1, 1, &index_bytes, &err) &&
		 (own_index = unspool_open_index(buffer_bytes(&index_bytes), &err)));
}

static int release_index(__attribute__((unused)) void **state)
{
	unspool_close_index(own_index);
	buffer_deinit(&index_bytes);
	file_unmap(&program);
	return 0;
}

static size_t find(__attribute__((unused)) void *context,
		   __attribute__((unused)) const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	candidates[0] = own_index;
	return 1;
}

static uint64_t below(uint64_t limit)
{
	static uint64_t state = 1;
	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (state >> 32) % limit;
}

static const struct rule *rule_before(uint64_t return_address)
{
	return index_rule(own_index, return_address - 1 - BASE);
}

// If any can be found, one whose frame is reached from that register.
static uint64_t some_return_address(unsigned base)
{
	const struct address_map *returns = &own_index->returns;
	uint64_t address = 0;
	for (int tries = 0; tries < 1000 && !rule_starts_from(rule_before(address), base); tries++)
		address = BASE + address_map_offset(returns, (uint32_t)below(returns->count));
	return address;
}

static uint64_t some_place_above(size_t word)
{
	return STACK + sizeof(uint64_t) * (word + below(40));
}

// The call that the entry point makes, where a whole stack ends.
static uint64_t outermost_return_address(void)
{
	uint32_t entry = (uint32_t)own_index->header->entry;
	return BASE + address_map_next(&own_index->returns, entry);
}

static uint64_t *word_at(uint64_t words[STACK_WORDS], uint64_t cfa, const struct recipe *recipe)
{
	uint64_t number = recipe ? (cfa + (uint64_t)recipe->offset - STACK) / sizeof *words : 0;
	return recipe && number < STACK_WORDS ? &words[number] : NULL;
}

// Puts return addresses where the rules will look. Every other word would do as a frame pointer.
static void lay_frames(const struct registers *top, uint64_t words[STACK_WORDS],
		       const uint64_t pool[POOL_SIZE])
{
	const struct arch *arch = own_index->arch;
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = some_place_above(i);
	uint64_t pc = top->value[arch->pc], sp = STACK, fp = top->value[arch->fp];
	for (size_t left = below(2) ? 2000 : below(30); rule_before(pc); left--) {
		const struct rule *rule = rule_before(pc);
		sp = (rule->cfa.base == arch->fp ? fp : sp) + (uint64_t)rule->cfa.offset;
		uint64_t *saved_pc = word_at(words, sp, rule_recipe(rule, rule->return_register));
		uint64_t *saved_fp = word_at(words, sp, rule_recipe(rule, arch->fp));
		if (!saved_pc)
			return;
		fp = saved_fp ? *saved_fp : fp;
		pc = *saved_pc = left ? pool[below(POOL_SIZE)] : outermost_return_address();
		if (!left)
			return;
	}
}

static void make_up_thread(struct thread *thread, uint64_t words[STACK_WORDS])
{
	const struct arch *arch = own_index->arch;
	uint64_t pool[POOL_SIZE], from_fp = below(3) * POOL_SIZE / 8;
	for (size_t i = 0; i < POOL_SIZE; i++)
		pool[i] = some_return_address(i < from_fp ? arch->fp : arch->sp);
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		if (below(20))
			register_set(&thread->registers, slot, some_place_above(0));
	register_set(&thread->registers, arch->sp, STACK);
	register_set(&thread->registers, arch->pc, pool[0]);
	lay_frames(&thread->registers, words, pool);

	for (uint64_t damaged = below(2) * below(100); damaged > 0; damaged--) {
		uint64_t oddities[] = { 0, 0x4141414141414141, pool[below(POOL_SIZE)],
					BASE + below(own_index->header->span) };
		words[below(1000)] = oddities[below(COUNT_OF(oddities))];
	}
	if (below(4) == 0) // where no rule is, so that the walk starts with a guess
		thread->registers.value[arch->pc] =
			below(2) ? 0 : BASE + own_index->header->code_start;
}

static void walk(const struct thread *thread, struct bytes stack, size_t frame_limit,
		 bool takes_strides, struct outcome *out)
{
	out->warnings.arena = &out->arena;
	struct snapshot s = { &out->arena, &out->warnings, .arch = own_index->arch };
	snapshot_add_module(&s,
			    (struct module){ BASE, BASE + own_index->header->span, "self",
					     .identity = own_index->identity, .is_main = true });
	snapshot_add_memory(&s, STACK, stack);
	s.memory.big_endian = HOST_BIG_ENDIAN;
	struct image_cache images = { 0 };
	struct crash_input input = { .symbols.find = find };
	struct binder binder;
	struct walker w;
	binder_init(&binder, &s, &input, &images);
	assert_true(walker_init(&w, &binder));
	w.strides = takes_strides ? w.strides : NULL;
	w.frames_left = frame_limit;
	walk_thread(&w, thread, &out->stack);
	binder_deinit(&binder);
	image_cache_deinit(&images);
	snapshot_deinit(&s);
}

static void assert_same(const struct outcome *a, const struct outcome *b)
{
	assert_int_equal(a->stack.count, b->stack.count);
	assert_int_equal(a->stack.omitted, b->stack.omitted);
	assert_int_equal(a->stack.stop_reason, b->stack.stop_reason);
	for (size_t i = 0; i < a->stack.count; i++) {
		const struct frame *x = &a->stack.frames[i], *y = &b->stack.frames[i];
		assert_int_equal(x->pc, y->pc);
		assert_int_equal(x->sp, y->sp);
		assert_int_equal(x->method, y->method);
		assert_int_equal(x->step_back, y->step_back);
		assert_int_equal(x->has_sp, y->has_sp);
		assert_int_equal(!x->module, !y->module);
	}
	assert_int_equal(a->warnings.count, b->warnings.count);
	for (size_t i = 0; i < a->warnings.count; i++)
		assert_string_equal(a->warnings.items[i], b->warnings.items[i]);
}

TEST(strides_and_full_steps_agree)
{
	static uint64_t words[STACK_WORDS];
	unsigned reasons = 0;
	size_t omitted = 0;
	for (int round = 0; round < ROUNDS; round++) {
		struct thread thread = { 0 };
		make_up_thread(&thread, words);
		struct bytes stack = { (const uint8_t *)words,
				       below(2) ? sizeof words : below(4096) };
		size_t frame_limit = below(4) ? MAX_FRAMES_PER_CRASH : below(8);
		struct outcome fast = { 0 }, full = { 0 };
		walk(&thread, stack, frame_limit, true, &fast);
		walk(&thread, stack, frame_limit, false, &full);
		assert_same(&fast, &full);
		omitted += full.stack.omitted;
		reasons |= 1u << full.stack.stop_reason;
		arena_deinit(&fast.arena);
		arena_deinit(&full.arena);
	}
	const unsigned wanted = 1u << STOP_END_OF_STACK | 1u << STOP_MEMORY_MISSING |
				1u << STOP_BAD_UNWIND_INFO | 1u << STOP_FRAME_LIMIT;
	assert_true(omitted > 0);
	assert_int_equal(reasons & wanted, wanted);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(strides_and_full_steps_agree) };
	return cmocka_run_group_tests(tests, index_this_program, release_index);
}
