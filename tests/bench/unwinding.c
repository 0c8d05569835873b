// unwinding SECONDS INDEX... -- SNAPSHOT...
//
// Walks every thread of snapshots that have been read already, and prints the nanoseconds for a
// frame in each `enum manner`. Given no time, it prints each thread's id and pcs instead.
#include "tests/bench/timing.h"
#include "tests/bench/workload.h"
#include "unwind/walk/stride.h"

#include <inttypes.h>
#include <stdio.h>

enum manner {
	ON_FIRST_SIGHT, // with room for one stride, so that each frame displaces the last
	ALL_KNOWN,
	AS_PROCESSED, // each crash starts with no strides
	BY_FULL_STEPS,
	MANNER_COUNT,
};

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
static size_t walk(struct subject *s, struct arena *scratch, enum manner manner, bool prints)
{
	struct walker w = s->walker;
	size_t frames = 0;
	s->snapshot.arena = scratch;
	if (manner == ON_FIRST_SIGHT)
		w.stride_mask = 0;
	else if (manner == AS_PROCESSED)
		memset(w.strides, 0, STRIDES * sizeof *w.strides);
	else if (manner == BY_FULL_STEPS)
		w.strides = NULL;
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
static double time_a_frame(struct subject *subjects, size_t count, double seconds,
			   enum manner manner)
{
	struct arena scratch = { 0 };
	double spent = 0;
	size_t frames = 0;
	for (size_t i = 0; i < count || spent < seconds; i++) {
		struct subject *s = &subjects[i % count];
		walk(s, &scratch, manner, seconds == 0);
		double start = seconds_now();
		frames += walk(s, &scratch, manner, false);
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

	if (seconds == 0) {
		time_a_frame(subjects, count, 0, AS_PROCESSED);
		return 0;
	}
	for (enum manner manner = 0; manner < MANNER_COUNT; manner++)
		printf("%.2f\n", time_a_frame(subjects, count, seconds / 4, manner));
	return 0;
}
