// Stacks that unwinders get wrong, written so that every CPU can crash in them. The argument picks
// one.
#define _GNU_SOURCE
#include <alloca.h>
#include <assert.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define DEPTH 100000
#define GUARD_SIZE 65536
#define SPARE_STACK 65536

static int *volatile nowhere = (int *)0x40;
static void (*volatile no_function)(void);
static volatile int sink;
static char **arguments;

KEEP static void fault(void)
{
	*nowhere = 1;
	sink++;
}

KEEP static void call_pointer(void)
{
	no_function();
	sink++;
}

static void aim_at(uintptr_t address)
{
#if defined(_CALL_ELF) && _CALL_ELF == 1 // there a pointer to a function points at a descriptor
	static volatile uintptr_t descriptor[3];
	descriptor[0] = address;
	address = (uintptr_t)descriptor;
#endif
	no_function = (void (*)(void))address;
}

KEEP static void null(void)
{
	aim_at(0);
	call_pointer();
	sink++;
}

KEEP static void wild(void)
{
	aim_at(0x7770000);
	call_pointer();
	sink++;
}

KEEP static void handler(int signal)
{
	fault();
	sink += signal;
}

KEEP static void informed_handler(int signal, siginfo_t *info, void *context)
{
	fault();
	sink += signal + (info != context);
}

static void handle(int signal, int flags)
{
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = flags | (int)SA_RESETHAND | SA_NODEFER };
	if (flags & SA_SIGINFO)
		action.sa_sigaction = informed_handler;
	sigaction(signal, &action, NULL);
}

KEEP static void plain(void)
{
	handle(SIGSEGV, 0);
	fault();
	sink++;
}

KEEP static void siginfo(void)
{
	handle(SIGSEGV, SA_SIGINFO);
	fault();
	sink++;
}

KEEP static void nested(void)
{
	handle(SIGUSR1, 0);
	handle(SIGSEGV, SA_SIGINFO);
	raise(SIGUSR1);
	sink++;
}

KEEP static void alternate(void)
{
	static char stack[SPARE_STACK];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	handle(SIGSEGV, SA_SIGINFO | SA_ONSTACK);
	fault();
	sink++;
}

static char *stack_floor;
static uintptr_t frame_size;

// Moves the stack pointer into the guard in one step, as a large frame does.
KEEP static void plunge(void)
{
	volatile char *room =
		alloca((size_t)((char *)__builtin_frame_address(0) - stack_floor) + 2048);
	room[0] = 1;
	fault();
	sink += room[0];
}

KEEP static void recurse(int depth, uintptr_t above)
{
	volatile char here = 0;
	frame_size = above - (uintptr_t)&here;
	if (depth != 1)
		recurse(depth - 1, (uintptr_t)&here);
	else if (stack_floor)
		plunge();
	sink += here;
}

// An emulator's core does not show truly where a running thread is.
static void await_sleep(pid_t thread)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
	for (char state = 0; state != 'S'; sched_yield()) {
		FILE *file = fopen(path, "r");
		if (!file || fscanf(file, "%*s %*s %c", &state) != 1)
			exit(1);
		fclose(file);
	}
}

KEEP static void *descend(void *depth)
{
	await_sleep(getpid());
	recurse(*(int *)depth, 0);
	sink++;
	return NULL;
}

// A stack of its own, so that the depth depends on no limit.
KEEP static void on_deep_stack(int depth)
{
	recurse(2 + sink, 0);
	size_t size = (DEPTH * frame_size / SPARE_STACK + 2) * SPARE_STACK;
	char *guard = mmap(NULL, GUARD_SIZE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	stack_floor = guard + GUARD_SIZE;
	mprotect(stack_floor, size, PROT_READ | PROT_WRITE);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack_floor, size);
	pthread_t thread;
	pthread_create(&thread, &attributes, descend, &depth);
	pthread_join(thread, NULL);
}

static void endless(void)
{
	on_deep_stack(0);
}

static void guard(void)
{
	on_deep_stack(DEPTH);
}

KEEP static void realigned(void)
{
	_Alignas(256) volatile char aligned[256];
	volatile char *varying = alloca((size_t)sink + 100);
	aligned[0] = varying[0] = 1;
	fault();
	sink += aligned[0] + varying[0];
}

KEEP _Noreturn static void never_returns(void)
{
	for (;;)
		fault();
}

// Its return address is the first byte of whatever comes next.
KEEP static void last_call(void)
{
	never_returns();
}

KEEP static void assertion(void)
{
	assert(sink == 42);
}

// Points the dynamic linker at names that are not there, whether or not it adds the load address.
KEEP static void lazy(void)
{
	uintptr_t page = (uintptr_t)getpagesize();
	for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag != DT_STRTAB)
			continue;
		mprotect((char *)entry - (uintptr_t)entry % page, page,
			 PROT_READ | PROT_WRITE | PROT_EXEC);
		entry->d_un.d_ptr -= 0x8000000;
	}
	sink += getppid();
}

KEEP static void coroutine(void)
{
	fault();
	sink++;
}

KEEP static void context(void)
{
	static char stack[SPARE_STACK];
	static ucontext_t outer, inner;
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
	sink++;
}

static volatile pid_t sleeper_id;

KEEP static void *sleeper(void *unused)
{
	sleeper_id = gettid();
	pause();
	sink++;
	return unused;
}

KEEP static void *crasher(void *unused)
{
	while (!sleeper_id)
		sched_yield();
	await_sleep(sleeper_id);
	await_sleep(getpid());
	fault();
	sink++;
	return unused;
}

KEEP static void threads(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, sleeper, NULL);
	pthread_create(&thread, NULL, crasher, NULL);
	pthread_join(thread, NULL);
	sink++;
}

// Overwrites every frame from its own outwards.
KEEP static void smash(void)
{
	volatile char start[8];
	static volatile char *volatile next;
	for (next = start; next < (char *)arguments; next++)
		*next = arguments[2][0];
	next = NULL;
	fault();
	sink++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
#define CASE(function) { #function, function }
		CASE(null),	 CASE(wild),	  CASE(plain),	   CASE(siginfo),
		CASE(nested),	 CASE(alternate), CASE(endless),   CASE(guard),
		CASE(realigned), CASE(last_call), CASE(assertion), CASE(lazy),
		CASE(context),	 CASE(threads),	  CASE(smash),	   CASE(fault),
	};
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
		if (strcmp(argv[1], cases[i].name) == 0)
			cases[i].run();
	return sink;
}
