// Crashes in next_cell, inlined into sum_row < main. Given an argument, it first sets a handler
// that walks its own stack, as sentry-native does, and prints the program counter at the crash, the
// addresses that it found and /proc/self/maps.
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

static int *volatile nowhere = (int *)0x45;
static volatile int sink;

static void handle_signal(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)info;
	const mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
	void *addresses[32];
	int count = backtrace(addresses, 32);
	printf("%#llx\n", (unsigned long long)saved->gregs[REG_RIP]);
	for (int i = 0; i < count; i++)
		printf("%p ", addresses[i]);
	putchar('\n');
	FILE *maps = fopen("/proc/self/maps", "re");
	for (int byte; maps && (byte = getc(maps)) != EOF;)
		putchar(byte);
	fflush(stdout);
	_exit(0);
}

static inline __attribute__((always_inline)) void next_cell(void)
{
	*nowhere = 1; // @next_cell
}

__attribute__((noinline)) static void sum_row(void)
{
	next_cell(); // @sum_row
	sink++;
}

int main(int argc, char **argv)
{
	(void)argv;
	struct sigaction action = { .sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO };
	if (argc > 1)
		sigaction(SIGSEGV, &action, NULL);
	sum_row(); // @main
	return sink;
}
