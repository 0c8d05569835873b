// Stacks that are not a plain chain of calls. The argument picks one.
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static int *volatile nowhere = (int *)0x45;
static void (*volatile no_function)(void);
static volatile int sink;

KEEP static void fault(void)
{
	*nowhere = 1; // @fault
	sink++;
}

KEEP static void handler(int signal)
{
	fault(); // @handler
	sink += signal;
}

// The trap is its first instruction, so looking one byte back would name its neighbour.
KEEP static void trap(void)
{
	__builtin_trap();
}

KEEP static void in_handler(int flags)
{
	static char alternate[1 << 16];
	static void (*volatile trap_pointer)(void) = trap;
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	trap_pointer(); // @in_handler
	sink++;
}

KEEP static void call_null(void)
{
	no_function(); // @call_null
	sink++;
}

static void give_up(int signal)
{
	sink += signal;
	abort();
}

KEEP static void call_data_then_abort(void)
{
	signal(SIGSEGV, give_up); // NOLINT(bugprone-signal-handler,cert-sig30-c)
	no_function = (void (*)(void))malloc(16);
	call_null();
	sink++;
}

// For amd64: push %rbp; mov %rsp, %rbp; call *%rdi
KEEP static void through_generated_code(void)
{
	static const char code[] = { 0x55, 0x48, (char)0x89, (char)0xe5, (char)0xff, (char)0xd7 };
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*generated)(void *) = (void (*)(void *))memcpy(page, code, sizeof code);
	generated((char *)fault);
	sink++;
}

KEEP static void in_vdso(void)
{
	clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)nowhere); // @in_vdso
	sink++;
}

KEEP static void failed_assertion(void)
{
	assert(sink == 42); // @failed_assertion
}

KEEP static void recurse(int depth)
{
	if (depth == 0)
		fault();
	else
		recurse(depth - 1);
	sink++;
}

KEEP static void realigned(int size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char varying[size]; // NOLINT(clang-diagnostic-vla): it makes the CFA an expression
	aligned[0] = varying[0] = 1;
	fault(); // @realigned
	sink += aligned[0] + varying[0];
}

KEEP static void smashed(char filler)
{
	volatile char start[8];
	volatile char *volatile overrun = start;
	for (int i = 0; i < 256; i++)
		overrun[i + 8] = filler;
	fault();
	sink++;
}

int main(int argc, char **argv)
{
	const char *which = argc > 1 ? argv[1] : "";
	if (strcmp(which, "handler") == 0)
		in_handler(0);
	if (strcmp(which, "alternate") == 0)
		in_handler(SA_ONSTACK);
	if (strcmp(which, "null") == 0)
		call_null();
	if (strcmp(which, "data") == 0)
		call_data_then_abort();
	if (strcmp(which, "generated") == 0)
		through_generated_code();
	if (strcmp(which, "vdso") == 0)
		in_vdso();
	if (strcmp(which, "assert") == 0)
		failed_assertion();
	if (strcmp(which, "deep") == 0)
		recurse(5000);
	if (strcmp(which, "realigned") == 0)
		realigned(argc);
	if (strncmp(which, "smash", 5) == 0)
		smashed(which[5]);
	return sink;
}
