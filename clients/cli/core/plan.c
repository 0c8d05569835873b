#include "clients/cli/core/plan.h"

#include "clients/capture/stacks.h"
#include "unwind/probe/last_words.h"

#include <elf.h>
#include <signal.h>

#define INNERMOST_SIZE (64 * KIB)
#define BELOW_SP (16 * KIB) // where a panic's message is left
#define LARGEST_GUARD (64 * KIB)
#define MODULE_BSS_REACH MIB
#define MAX_SEGMENTS_AFTER_CODE 8
#define ARM_VECTORS 0xffff0000
#define SMALL_MAPPING (4 * MIB)

static void add(struct plan *plan, enum need need, struct range range)
{
	if (range.start < range.end)
		vector_push(&plan->ranges[need], range);
}

static struct range first_of(struct range range, uint64_t size)
{
	return (struct range){ range.start, range.start + min_u64(size, range.end - range.start) };
}

static struct range last_of(struct range range, uint64_t size)
{
	return (struct range){ range.end - min_u64(size, range.end - range.start), range.end };
}

static const struct mapping *below(const struct address_space *space, const struct mapping *m)
{
	return m > space->mappings ? m - 1 : NULL;
}

// Without the notes to say, it is the highest memory that can be written.
static const struct mapping *main_stack(const struct address_space *space)
{
	const struct mapping *stack = mapping_at(space, space->secrets.start);
	for (size_t i = space->mapping_count; !stack && i-- > 0;)
		if (space->mappings[i].writable)
			stack = &space->mappings[i];
	return stack;
}

// Over a small guard. The unused part of a malloc arena looks like a large one.
static bool looks_like_stack(const struct address_space *space, const struct mapping *m)
{
	const struct mapping *guard = below(space, m);
	return m->writable && !mapping_is_file(m) && guard && mapping_is_guard(guard) &&
	       m->range.start - guard->range.start <= LARGEST_GUARD;
}

// Returns whether some thread is on a stack of another kind than libc makes. Its callers may then
// be anywhere.
static bool add_threads(struct plan *plan, const struct address_space *space,
			const struct capture_process *process)
{
	const struct mapping *first = main_stack(space);
	bool has_strayed = false;
	uint64_t budget = UINT64_MAX;
	for (size_t i = 0; i < process->thread_count; i++) {
		struct thread_memory wanted =
			thread_memory_choose(space, &process->threads[i], &budget);
		const struct mapping *home = mapping_at(space, wanted.stack.start);
		add(plan, NEED_LANDMARK, wanted.code);
		add(plan, NEED_INNERMOST_FRAMES, first_of(wanted.stack, INNERMOST_SIZE));
		add(plan, NEED_STACK, wanted.stack);
		has_strayed |= home && home != first && !looks_like_stack(space, home);
		wanted.stack.start -= min_u64(wanted.stack.start, BELOW_SP);
		if (i == process->crashing_thread)
			add(plan, NEED_CRASHED_STACK, wanted.stack);
	}
	if (first)
		add(plan, NEED_MAIN_STACK, first->range);
	return has_strayed;
}

static bool is_kernels(const struct address_space *space, const struct mapping *m)
{
	return m->range.start >= (space->cpu->layout->word_size == 8 ? INT64_MAX : ARM_VECTORS);
}

// A binary's code is followed by its data. A JIT's may be a file of nothing else.
static bool is_loaded(const struct address_space *space, const struct mapping *code)
{
	const struct mapping *end = space->mappings + space->mapping_count;
	for (const struct mapping *m = code + 1;
	     mapping_is_file(code) && m < end && m - code <= MAX_SEGMENTS_AFTER_CODE; m++)
		if (m->writable && m->offset > 0 && bytes_equal(m->path, code->path))
			return true;
	return false;
}

// Returns whether there is code that is in no binary, whose descriptions would be on the heap.
static bool add_mappings(struct plan *plan, const struct address_space *space, bool has_threads)
{
	size_t strange_code = 0;
	for (size_t i = 0; i < space->mapping_count; i++) {
		const struct mapping *m = &space->mappings[i], *before = below(space, m);
		bool is_system_code = m->range.start == space->vdso || mapping_is_stub(space, m);
		if (is_system_code)
			add(plan, NEED_LANDMARK, m->range);
		// A handler's alternate stack hides the one that it interrupted.
		if (looks_like_stack(space, m))
			add(plan, NEED_STACK, m->range);
		if (!has_threads && m->writable)
			add(plan, NEED_INNERMOST_FRAMES, last_of(m->range, INNERMOST_SIZE));
		if (mapping_is_file(m) || m->executable)
			add(plan, NEED_MODULE, m->range);
		else if (before && mapping_is_file(before) && before->range.end == m->range.start)
			add(plan, NEED_MODULE, first_of(m->range, MODULE_BSS_REACH));
		strange_code += m->executable && m->range.start != space->vdso &&
				!is_kernels(space, m) && !is_loaded(space, m);
	}
	return strange_code > space->cpu->layout->kernel_stubs;
}

static void add_heap(struct plan *plan, const struct address_space *space)
{
	for (size_t i = 0; i < space->mapping_count; i++) {
		add(plan, NEED_SMALL_HEAP, last_of(space->mappings[i].range, SMALL_MAPPING));
		add(plan, NEED_LARGE_HEAP, space->mappings[i].range);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

static bool settle(struct plan *plan, enum need need)
{
	__auto_type ranges = &plan->ranges[need];
	vector_sort(ranges, by_start);
	size_t kept = 0;
	vector_each(range, ranges) {
		struct range *last = kept ? &ranges->items[kept - 1] : NULL;
		if (last && range->start <= last->end)
			last->end = max_u64(last->end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
	return !ranges->failed;
}

static size_t read_nothing(void *context, uint64_t address, void *into, size_t size)
{
	(void)context, (void)address, (void)into, (void)size;
	return 0;
}

bool plan_init(struct plan *plan, const struct capture_process *process, bool lists_files)
{
	bool has_threads = process->thread_count > 0;
	*plan = (struct plan){
		.big_endian = process->cpu->big_endian,
		.may_have_aborted = !has_threads || process->signal.number == SIGABRT,
	};
	struct mapping *room = calloc(address_space_measure(process) + 1, sizeof *room);
	if (!room)
		return false;
	struct address_space space;
	address_space_init(&space, process, room);
	space.memory.read = read_nothing;
	bool has_strayed = add_threads(plan, &space, process);
	bool has_generated_code = add_mappings(plan, &space, has_threads);
	// Without a list of files, the libraries' names are to be had only from the dynamic linker.
	if (plan->may_have_aborted || has_strayed || has_generated_code || !lists_files)
		add_heap(plan, &space);
	free(room);
	bool ok = true;
	for (enum need need = 0; need < NEED_NONE; need++)
		ok &= settle(plan, need);
	return ok;
}

void plan_deinit(struct plan *plan)
{
	for (enum need need = 0; need < NEED_NONE; need++)
		vector_deinit(&plan->ranges[need]);
}

static int page_against_range(const void *key, const void *item)
{
	const struct range *page = key, *range = item;
	return (page->start >= range->end) - (page->end <= range->start);
}

enum need plan_need(const struct plan *plan, uint64_t address, struct bytes page,
		    bool starts_segment)
{
	if ((starts_segment && bytes_start_with(page, ELFMAG)) ||
	    (plan->may_have_aborted && abort_message_in(page, plan->big_endian).size > 0))
		return NEED_LANDMARK;
	struct range place = { address, add_saturating(address, page.size) };
	enum need need = 0;
	while (need < NEED_NONE &&
	       (plan->ranges[need].count == 0 ||
		!bsearch(&place, plan->ranges[need].items, plan->ranges[need].count, sizeof place,
			 page_against_range)))
		need++;
	return need;
}
