// For lli: generated code that is called back from libc.
#include <stdlib.h>

static inline __attribute__((always_inline)) int peek(const volatile int *place)
{
	return *place; // @peek
}

static __attribute__((noinline)) int compare(const void *left, const void *right)
{
	return peek(NULL) + *(const int *)left - *(const int *)right; // @compare
}

static __attribute__((noinline)) int smallest(int third)
{
	int values[] = { 3, 2, third };
	qsort(values, 3, sizeof *values, compare); // @smallest
	return values[0];
}

int main(int argc, char **argv)
{
	(void)argv;
	return smallest(argc) + 1; // @main
}
