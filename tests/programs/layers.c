// A crash three threads wide, with inlined calls, that passes through a shared library:
//   store_cell, store_row (inlined in) parse_row < library_each < run_job (inlined in) worker
#define _GNU_SOURCE
#include "layers.h"

#include <pthread.h>
#include <sched.h>
#include <stddef.h>

#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

// Were the store not volatile, it could sink below what lets the other threads go.
static volatile int *volatile nowhere = (int *)0x45;
static volatile int sink, main_is_spinning, idler_is_spinning;

INLINE void store_cell(void)
{
	*nowhere = 1; // @store_cell
}

INLINE void store_row(void)
{
	store_cell(); // @store_row
	sink++;
}

KEEP static void parse_row(int value)
{
	volatile char scratch[200];
	scratch[value] = 1;
	store_row(); // @parse_row
	sink += scratch[0];
}

INLINE void run_job(void)
{
	library_each(parse_row, 3); // @run_job
	sink++;
}

KEEP static void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	while (!main_is_spinning || !idler_is_spinning)
		sched_yield();
	run_job(); // @worker
	return unused;
}

KEEP static void spin(volatile int *flag)
{
	while (!sink)
		*flag = 1;
}

KEEP static void *idler(void *unused)
{
	pthread_setname_np(pthread_self(), "idler");
	spin(&idler_is_spinning); // @idler
	sink++;
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, idler, NULL);
	pthread_create(&thread, NULL, worker, NULL);
	spin(&main_is_spinning); // @main
	return sink;
}
