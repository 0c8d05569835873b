// unwinding SECONDS INDEX... -- SNAPSHOT...
//
// Walks every thread of snapshots that have been read already, and prints the nanoseconds for a
// frame: with each address learned afresh, and with all of them known. Given no time, it prints
// each thread's id and pcs instead.
#include "tests/bench/timing.h"
#include "tests/bench/workload.h"
#include "unwind/walk/stride.h"

#include <inttypes.h>
#include <stdio.h>

struct subject {
	struct crash_input input;
	struct arena arena;
	struct warnings warnings;
	struct snapshot snapshot;
	struct image_cache images;
	struct binder binder;
	struct walker walker;
};

static void prepare(struct subject *s, struct crash_input input)
{
	struct error err;
	s->input = input;
	s->warnings.arena = &s->arena;
	if (!snapshot_read(&s->snapshot, input.snapshot, &s->arena, &s->warnings, &err))
		give_up(err.message);
	binder_init(&s->binder, &s->snapshot, &s->input, &s->images);
	if (!walk_threads(&s->binder) || !walker_init(&s->walker, &s->binder))
		give_up("out of memory");
}

// Returns the number of frames. Every module is bound by now, so the arena holds only those.
static size_t walk(struct subject *s, struct arena *scratch, bool prints)
{
	struct walker w = s->walker;
	size_t frames = 0;
	s->snapshot.arena = scratch;
	vector_each(thread, &s->snapshot.threads) {
		struct stack stack;
		walk_thread(&w, thread, &stack);
		frames += stack.count;
		if (!prints)
			continue;
		printf("%" PRIu32, thread->id);
		for (size_t i = 0; i < stack.count; i++)
			printf(" %" PRIx64, stack.frames[i].pc);
		putchar('\n');
	}
	arena_reset(scratch);
	return frames;
}

// Before it is timed, each snapshot is walked once, which brings its stacks into the CPU's cache.
static double time_a_frame(struct subject *subjects, size_t count, double seconds, size_t strides)
{
	struct arena scratch = { 0 };
	double spent = 0;
	size_t frames = 0;
	for (size_t i = 0; i < count || spent < seconds; i++) {
		struct subject *s = &subjects[i % count];
		s->walker.stride_mask = strides - 1;
		walk(s, &scratch, seconds == 0);
		double start = seconds_now();
		frames += walk(s, &scratch, false);
		spent += seconds_now() - start;
	}
	arena_deinit(&scratch);
	return 1e9 * spent / (double)frames;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		give_up("usage: unwinding SECONDS INDEX... -- SNAPSHOT...");
	double seconds = strtod(argv[1], NULL);
	static struct workload workload;
	static struct subject *subjects;
	workload_load(&workload, argv + 2);
	size_t count = workload.snapshots.count;
	subjects = calloc(count, sizeof *subjects);
	if (!subjects)
		give_up("out of memory");
	for (size_t i = 0; i < count; i++)
		prepare(&subjects[i], workload_crash(&workload, i));

	double warm = time_a_frame(subjects, count, seconds / 4, STRIDES);
	if (seconds > 0) // with room for one stride, each frame displaces the last
		printf("%.2f %.2f\n", time_a_frame(subjects, count, seconds / 4, 1), warm);
	return 0;
}
