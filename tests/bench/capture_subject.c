// What capture.py measures. With no argument it only starts and ends.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define THREADS 8
#define REPEATS 2000

static pthread_barrier_t all_there;
static int *volatile nowhere;

static long long nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *nothing(void *unused)
{
	return unused;
}

static void *wait_deep_down(void *unused)
{
	volatile char frames[16 << 10];
	memset((char *)frames, 1, sizeof frames);
	pthread_barrier_wait(&all_there);
	while (frames[0])
		pause();
	return unused;
}

static void crash(void)
{
	pthread_t thread;
	pthread_barrier_init(&all_there, NULL, THREADS);
	for (int i = 1; i < THREADS; i++)
		pthread_create(&thread, NULL, wait_deep_down, NULL);
	pthread_barrier_wait(&all_there);
	dprintf(STDOUT_FILENO, "%lld\n", nanoseconds());
	*nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

static void make_thread(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, nothing, NULL) == 0)
		pthread_join(thread, NULL);
}

static void ignore(int number)
{
	(void)number;
}

static void handle_signal(void)
{
	raise(SIGSEGV);
}

static void print_time_of(void (*step)(void))
{
	signal(SIGSEGV, ignore);
	long long start = nanoseconds();
	for (int i = 0; i < REPEATS; i++)
		step();
	printf("%lld\n", (nanoseconds() - start) / REPEATS);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "crash") == 0)
		crash();
	else if (argc > 1)
		print_time_of(strcmp(argv[1], "thread") == 0 ? make_thread : handle_signal);
}
