// The dump is written by a helper: a process that shares our memory, but has its own stack,
// descriptors and fate. If it faults or hangs, the program still dies of its own signal.
#include "clients/capture/library/crash.h"

#include "clients/capture/library/dispositions.h"
#include "clients/capture/library/dump.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/masks.h"
#include "clients/capture/library/reserve.h"
#include "clients/capture/library/roll_call.h"
#include "clients/capture/library/settings.h"
#include "clients/capture/library/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRITER_STACK_SIZE (128 * KIB)
#define DESCRIPTORS_NEEDED 8
#define POLL_MICROSECONDS 250

// These hold ids, as the mere fact would mislead a child of fork, or the parent of a child of
// vfork.
static _Atomic pid_t dying;
static THREAD_LOCAL uint32_t reporter;
static atomic_bool emulated;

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

static void free_descriptors(void)
{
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
	for (int number = 1; number < _NSIG; number++) {
		if (!signal_is_fault(number))
			continue;
		libc_bare_sigaction(number, &(struct sigaction){ .sa_handler = give_up }, NULL);
		kernel_unblock(number);
	}
	dump_write(crash);
	return 0;
}

// The helper shares this thread's variables too: errno, and all that a sanitizer keeps about it.
// So while it lives, nothing here fails, or calls what could be intercepted.
// Returns whether it has ended.
static bool wait_for(pid_t helper, uint64_t deadline)
{
	while (syscall(SYS_wait4, helper, NULL, WNOHANG | __WALL, NULL) == 0) {
		if (kernel_milliseconds() >= deadline) {
			syscall(SYS_kill, helper, SIGKILL);
			return false;
		}
		kernel_sleep(POLL_MICROSECONDS);
	}
	return true;
}

static bool has_stack_for_writer(const ucontext_t *context)
{
	uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
	return left >= context->uc_stack.ss_size || left >= WRITER_STACK_SIZE / 2;
}

static pid_t start_helper(uint8_t *stack_top, struct crash *crash)
{
	pid_t helper = libc_clone(be_helper, stack_top, CLONE_VM, crash);
	if (helper > 0 || errno != EINVAL)
		return helper;
	emulated = true; // qemu-user shares memory only among threads, and a copy does as well
	return libc_clone(be_helper, stack_top, SIGCHLD, crash);
}

static void write_apart(struct roll roll, const ucontext_t *context)
{
	struct crash crash = { (uint32_t)getpid(), roll };
	uint64_t deadline = kernel_milliseconds() + settings_read().timeout_ms;
	uint8_t *stack = mmap(NULL, WRITER_STACK_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	pid_t helper = stack == MAP_FAILED ? -1 : start_helper(stack + WRITER_STACK_SIZE, &crash);
	if (helper < 0 &&
	    has_stack_for_writer(context)) // out of processes, as after a leak of threads
		dump_write(&crash);
	if (stack != MAP_FAILED && (helper < 0 || wait_for(helper, deadline)))
		munmap(stack, WRITER_STACK_SIZE);
}

void crash_report(struct signal_event event)
{
	kernel_block_all();
	if (reporter == kernel_thread_id())
		return;
	reporter = kernel_thread_id();
	// A child of vfork must leave its parent's memory as it was, and may have siblings here.
	pid_t pid = getpid();
	bool is_guest = pid != dispositions_owner() && task_is_alone();
	if (!is_guest && atomic_exchange(&dying, pid) == pid)
		roll_call_answer(event);
	int cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);

	// Running out of something is a common way to crash.
	bool had_reserve = reserve_release();
	free_descriptors();
	if (!is_guest)
		syscall(SYS_munlockall);

	struct capture_thread self = { 0 };
	write_apart(is_guest ? roll_of_one(event, &self) : roll_call_take(event, &self),
		    event.context);
	if (is_guest) {
		if (had_reserve)
			reserve_take();
		pthread_setcancelstate(cancellation, NULL);
	}
}

// A thread that has not been stopped yet must not end the process with a status of its own.
__attribute__((destructor)) static void hold_back_exit(void)
{
	while (dying && dying == getpid() && reporter != kernel_thread_id())
		pause();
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
	sigset_t one;
	sigemptyset(&one);
	sigaddset(&one, event.number);
	kernel_sigmask(SIG_BLOCK, &one, NULL); // despite SA_NODEFER
	// Only the first thread may pass on the siginfo of a kill.
	if (event.info->si_code == SI_TKILL)
		send_again(event);
	else if (syscall(SYS_rt_sigqueueinfo, getpid(), event.number, event.info) != 0)
		kill(getpid(), event.number);
}
