// The dump is written by a helper: a process that shares our memory, but has its own stack,
// descriptors and fate. If it faults or hangs, the program still dies of its own signal.
#include "clients/capture/library/crash.h"

#include "clients/capture/library/dump.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/roll_call.h"
#include "clients/capture/library/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESERVE_SIZE (4 * MIB)
#define WRITER_STACK_SIZE (128 * KIB)
#define DESCRIPTORS_NEEDED 8
#define POLL_MICROSECONDS 250

static void *_Atomic reserve;
// The process that is crashing, and the thread that reports it. A parent sees those of a child of
// vfork, so it is not enough that they are set.
static _Atomic pid_t dying;
static _Atomic uint32_t reporter;
static bool emulated;

void crash_prepare(void)
{
	void *addresses = mmap(NULL, RESERVE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	reserve = addresses == MAP_FAILED ? NULL : addresses;
	dump_prepare();
}

static bool has_descriptors_to_spare(void)
{
	int opened[DESCRIPTORS_NEEDED], count = 0;
	while (count < DESCRIPTORS_NEEDED && (opened[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	bool enough = count == DESCRIPTORS_NEEDED || (errno != EMFILE && errno != ENFILE);
	while (count > 0)
		close(opened[--count]);
	return enough;
}

// Running out of something is a common way to crash.
static void free_resources(void)
{
	void *addresses = atomic_exchange(&reserve, NULL);
	if (addresses)
		munmap(addresses, RESERVE_SIZE);
	if (has_descriptors_to_spare())
		return;
	// With a table of its own, this thread closes nothing for the others.
	unshare(CLONE_FILES);
	for (int i = 1; i <= DESCRIPTORS_NEEDED; i++)
		close(STDERR_FILENO + i);
}

static void give_up(int number)
{
	_exit(128 + number);
}

static int be_helper(void *crash)
{
	// A fault must not dump the helper's core in place of the program's.
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		libc_sigaction(faults[i], &(struct sigaction){ .sa_handler = give_up }, NULL);
		kernel_unblock(faults[i]);
	}
	dump_write(crash);
	return 0;
}

// The helper shares this thread's errno too, and nothing here sets that while it lives.
static void wait_for(pid_t helper, uint64_t deadline)
{
	while (waitpid(helper, NULL, WNOHANG | __WALL) == 0) {
		if (kernel_milliseconds() >= deadline) {
			kill(helper, SIGKILL);
			return;
		}
		kernel_sleep(POLL_MICROSECONDS);
	}
}

static bool has_stack_for_writer(const ucontext_t *context)
{
	uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
	return left >= context->uc_stack.ss_size || left >= WRITER_STACK_SIZE / 2;
}

static void write_apart(struct crash *crash, const ucontext_t *context)
{
	static uint8_t stack[WRITER_STACK_SIZE] __attribute__((aligned(16)));
	uint64_t deadline = kernel_milliseconds() + settings_read().timeout_ms;
	pid_t helper = clone(be_helper, stack + sizeof stack, CLONE_VM, crash);
	emulated = helper < 0 && errno == EINVAL;
	if (emulated) // qemu-user shares memory only among threads, and a copy does as well
		helper = clone(be_helper, stack + sizeof stack, SIGCHLD, crash);
	if (helper > 0)
		wait_for(helper, deadline);
	else if (has_stack_for_writer(context)) // out of processes, as after a leak of threads
		dump_write(crash);
}

void crash_report(struct signal_event event)
{
	kernel_block_all();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	pid_t pid = getpid();
	if (atomic_exchange(&dying, pid) == pid) {
		if (reporter == kernel_thread_id())
			return;
		roll_call_answer(event.context);
	}
	reporter = kernel_thread_id();
	free_resources();
	bool has_address = event.info->si_code > 0;
	struct crash crash = {
		.pid = (uint32_t)pid,
		.signal = { event.number, event.info->si_code,
			    has_address ? (uintptr_t)event.info->si_addr : 0 },
	};
	crash.roll = roll_call_take(event.context);
	write_apart(&crash, event.context);
}

static void send_again(struct signal_event event)
{
	// qemu-user would take a fault's siginfo for a fault of its own.
	uint32_t thread = kernel_thread_id();
	if (emulated ||
	    syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, event.number, event.info) != 0)
		syscall(SYS_tgkill, getpid(), thread, event.number);
}

void crash_finish(struct signal_event event)
{
	kernel_restore_default(event.number);
	// Any other signal that has come meanwhile stays behind this one.
	memset(&event.context->uc_sigmask, 0xff, KERNEL_SIGSET_SIZE);
	sigdelset(&event.context->uc_sigmask, event.number);
	send_again(event);
}

// No mask that the kernel saved has SIGKILL in it.
bool crash_is_finished(struct signal_event event)
{
	return sigismember(&event.context->uc_sigmask, SIGKILL);
}

void signal_event_postpone(struct signal_event event)
{
	sigaddset(&event.context->uc_sigmask, event.number);
	send_again(event);
}
