// A program with threads, to be built with a sanitizer.
#include "tests/programs/captured.h"

FRAME void *nothing(void *unused)
{
	return unused;
}

FRAME void *sleeper(void *unused)
{
	idle();
	return unused;
}

FRAME void lives(void)
{
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, nothing, NULL);
		pthread_join(thread, NULL);
	}
}

FRAME void aborts(void)
{
	for (int i = 0; i < 32; i++) { // with fewer, the dump is too quick for races to show
		pthread_t thread;
		pthread_create(&thread, NULL, sleeper, NULL);
		sem_wait(&started);
	}
	abort();
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = { CASE(lives), CASE(aborts) };
	return argc > 1 ? run_case(cases, sizeof cases / sizeof *cases, argv) : 2;
}
