// What the programs that crash under libunspool-capture share. Each runs the case that its first
// argument names, and knows nothing of the library unless it is built with -DLINKED.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef LINKED
#include <unspool_capture.h>
#endif

#define FRAME __attribute__((noinline, unused)) static
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")
#define CASE(name)          \
	{                   \
#name, name \
	}

struct test_case {
	const char *name;
	void (*run)(void);
};

static int *volatile nowhere = (int *)0x40;
static sem_t started;

FRAME void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(3);
}

FRAME void fault(void)
{
	*nowhere = 1;
}

FRAME int recurse(int depth)
{
	volatile char ballast[200];
	ballast[0] = (char)depth;
	return depth < 0 ? 0 : recurse(depth + 1) + ballast[0];
}

FRAME void idle(void)
{
	sem_post(&started);
	for (;;)
		pause();
}

// As the runtimes do that go round libc.
FRAME void mask_all_behind_libc(int how)
{
	sigset_t all;
	memset(&all, 0xff, sizeof all);
	syscall(SYS_rt_sigprocmask, how, &all, NULL, _NSIG / 8);
}

FRAME pthread_t start(void *(*routine)(void *), const char *name)
{
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	if (pthread_create(&thread, &small, routine, NULL) != 0)
		exit(3);
	pthread_setname_np(thread, name);
	return thread;
}

static inline int run_case(const struct test_case *cases, size_t count, char **argv)
{
#ifdef LINKED
	if (unspool_capture_install(argv[2]) != 0)
		return 3;
#endif
	sem_init(&started, 0, 0);
	for (size_t i = 0; argv[1] && i < count; i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
