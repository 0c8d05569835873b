#include "clients/capture/library/libc.h"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

typedef __typeof__(libc_sigaction) sigaction_function;
typedef __typeof__(libc_pthread_create) create_function;

// A static program has no next definition to look up, but glibc and musl both define these under a
// second name. A weak reference fetches nothing from an archive, so two of their callers do that.
extern sigaction_function __sigaction __attribute__((weak));
extern create_function __pthread_create __attribute__((weak));
__attribute__((used)) static const void *const callers[] = { posix_spawn, thrd_create };

// A sanitizer's runtime that is linked beside us loses the plain names to ours, and keeps these.
extern sigaction_function __interceptor_sigaction __attribute__((weak));
extern create_function __interceptor_pthread_create __attribute__((weak));
extern __typeof__(mlockall) __interceptor_mlockall __attribute__((weak));

#ifdef __GLIBC__
extern __typeof__(clone) __clone;
#endif

static sigaction_function *_Atomic next_sigaction;
static create_function *_Atomic next_create;
static _Atomic uintptr_t abort_address;

// Its layout differs from CPU to CPU, but all zeros is the default action on each.
struct kernel_action {
	uint64_t opaque[8];
};

// As the calls from before 64-bit time take it. That does for a pause, and for the time since boot.
struct kernel_time {
	long seconds, nanoseconds;
};

#ifdef SYS_clock_gettime32 // musl's name for it on 32-bit CPUs
#define READ_CLOCK SYS_clock_gettime32
#else
#define READ_CLOCK SYS_clock_gettime
#endif

static bool is_linked_beside_us(const void *function)
{
	Dl_info its, ours;
	return function && dladdr(function, &its) && dladdr(callers, &ours) &&
	       its.dli_fbase == ours.dli_fbase;
}

// Loaded after libc, as another library's dependency, we have no next definition and hide none.
static void *look_up(const char *name, void *interceptor)
{
	if (is_linked_beside_us(interceptor))
		return interceptor;
	void *next = dlsym(RTLD_NEXT, name);
	return next ? next : dlsym(RTLD_DEFAULT, name);
}

static bool is_static(void)
{
	return __pthread_create != NULL;
}

// Another library's constructor may call us before ours has run.
void libc_find(void)
{
	if (next_sigaction)
		return;
	abort_address = is_static() ? (uintptr_t)abort : (uintptr_t)look_up("abort", NULL);
	next_sigaction =
		is_static() ? __sigaction
			    : (sigaction_function *)look_up("sigaction", __interceptor_sigaction);
}

int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	libc_find();
	return next_sigaction(number, action, old);
}

int libc_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			void *(*routine)(void *), void *argument)
{
	if (!next_create)
		next_create = is_static() ? __pthread_create
					  : (create_function *)look_up(
						    "pthread_create", __interceptor_pthread_create);
	return next_create(thread, attributes, routine, argument);
}

// A sanitizer's own does nothing, as its terabytes cannot be locked.
int libc_mlockall(int flags)
{
	if (is_static())
		return (int)syscall(SYS_mlockall, flags);
	return ((int (*)(int))look_up("mlockall", __interceptor_mlockall))(flags);
}

int libc_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t allowed;
	sigfillset(&allowed); // which leaves out libc's own signals
	if (set)
		sigandset(&allowed, &allowed, set);
	return kernel_sigmask(how, set ? &allowed : NULL, old);
}

int libc_bare_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return (__sigaction ? __sigaction : libc_sigaction)(number, action, old);
}

pid_t libc_clone(int (*routine)(void *), void *stack_top, int flags, void *argument)
{
#ifdef __GLIBC__
	return __clone(routine, stack_top, flags, argument);
#else
	return clone(routine, stack_top, flags, argument);
#endif
}

uintptr_t libc_abort_address(void)
{
	return abort_address;
}

int kernel_sigaltstack(const stack_t *stack, stack_t *old)
{
	return (int)syscall(SYS_sigaltstack, stack, old);
}

int kernel_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	return (int)syscall(SYS_rt_sigprocmask, how, set, old, KERNEL_SIGSET_SIZE);
}

void kernel_block_all(void)
{
	sigset_t all;
	memset(&all, 0xff, sizeof all);
	kernel_sigmask(SIG_SETMASK, &all, NULL);
}

void kernel_unblock(int number)
{
	sigset_t one;
	sigemptyset(&one);
	sigaddset(&one, number);
	kernel_sigmask(SIG_UNBLOCK, &one, NULL);
}

void kernel_restore_default(int number)
{
	syscall(SYS_rt_sigaction, number, &(struct kernel_action){ 0 }, NULL, KERNEL_SIGSET_SIZE);
}

void kernel_copy_action(int from, int to)
{
	struct kernel_action action = { 0 };
	syscall(SYS_rt_sigaction, from, NULL, &action, KERNEL_SIGSET_SIZE);
	syscall(SYS_rt_sigaction, to, &action, NULL, KERNEL_SIGSET_SIZE);
}

uint32_t kernel_thread_id(void)
{
	return (uint32_t)syscall(SYS_gettid);
}

void kernel_sleep(unsigned microseconds)
{
	struct kernel_time time = { microseconds / 1000000, (long)(microseconds % 1000000) * 1000 };
	syscall(SYS_nanosleep, &time, NULL);
}

uint64_t kernel_milliseconds(void)
{
	struct kernel_time now = { 0 };
	syscall(READ_CLOCK, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.seconds * 1000 + (uint64_t)now.nanoseconds / 1000000;
}
