// in_process SECONDS THREADS INDEX... -- SNAPSHOT...
//
// Turns snapshots into reports, round and round, and prints how many it did a second. Given no
// time, it prints each snapshot's report instead.
#include "tests/bench/timing.h"
#include "tests/bench/workload.h"

#include <pthread.h>
#include <stdio.h>

#define MAX_THREADS 64

struct worker {
	pthread_t thread;
	struct workload *workload;
	double seconds, rate;
};

static void process(struct unspool *processor, struct crash_input input, struct buffer *report)
{
	struct json_writer writer = { .out = report };
	struct crash_summary summary;
	struct error err;
	report->size = 0;
	jw_object(&writer, NULL);
	if (!unspool_process(processor, &input, &writer, &summary, &err))
		give_up(err.message);
	jw_end_object(&writer);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct workload *workload = worker->workload;
	struct unspool *processor = unspool_create();
	struct buffer report = { 0 };
	for (size_t i = 0; i < workload->snapshots.count; i++) {
		process(processor, workload_crash(workload, i), &report);
		if (worker->seconds == 0)
			puts(buffer_string(&report));
	}
	size_t done = 0;
	double start = seconds_now();
	while (seconds_now() - start < worker->seconds)
		process(processor, workload_crash(workload, done++), &report);
	worker->rate = (double)done / (seconds_now() - start);
	buffer_deinit(&report);
	unspool_destroy(processor);
	return NULL;
}

int main(int argc, char **argv)
{
	size_t count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	if (count == 0 || count > MAX_THREADS)
		give_up("usage: in_process SECONDS THREADS INDEX... -- SNAPSHOT...");
	double seconds = strtod(argv[1], NULL), rate = 0;
	static struct workload workload;
	workload_load(&workload, argv + 3);

	struct worker workers[MAX_THREADS];
	for (size_t i = 0; i < count; i++) {
		workers[i] = (struct worker){ .workload = &workload, .seconds = seconds };
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
			give_up("no thread can be started");
	}
	for (size_t i = 0; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		rate += workers[i].rate;
	}
	if (seconds > 0)
		printf("%.1f\n", rate);
	return 0;
}
