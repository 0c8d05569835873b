// Stepping amd64 and x86 programs on an amd64 host. A parent stays stopped while its thread runs.
#include "tests/oracle/child.h"
#include "tests/oracle/fail.h"
#include "tests/oracle/stepper.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define INT3 0xcc

struct tracer {
	struct stepper stepper;
	pid_t thread;
	int pending_signal;
};

static void request(struct tracer *t, int what, uintptr_t address, uintptr_t data)
{
	if (ptrace(what, t->thread, address, data) < 0)
		fail("ptrace request %#x: %m", what);
}

static int await(struct tracer *t)
{
	int status;
	if (waitpid(t->thread, &status, __WALL) < 0)
		fail("waitpid: %m");
	return status;
}

// The kernel lays this set out as the tracee's own cores do, whatever the tracer's word size.
static void read_context(struct tracer *t)
{
	const struct cpu *cpu = t->stepper.guest->cpu;
	uint8_t saved[sizeof(struct context)];
	struct iovec room = { saved, sizeof saved };
	request(t, PTRACE_GETREGSET, NT_PRSTATUS, (uintptr_t)&room);
	struct cursor c = cursor_over((struct bytes){ saved, room.iov_len }, false);
	for (size_t i = 0; i < cpu->core_words; i++)
		t->stepper.context.word[i] = cursor_uint(&c, cpu->word_size);
}

static enum event step(struct stepper *stepper, const address_list *returns)
{
	struct tracer *t = (struct tracer *)stepper;
	enum event event = t->pending_signal ? EVENT_HANDLER : EVENT_STEPPED;
	request(t, PTRACE_SINGLESTEP, 0, (uintptr_t)t->pending_signal);
	int status = await(t);
	t->pending_signal = 0;

	if (!WIFSTOPPED(status)) {
		child_require_success(status);
		if (t->thread == stepper->guest->pid)
			return EVENT_EXITED;
		t->thread = stepper->guest->pid;
		step(stepper, returns); // out of the system call that started the thread
		return EVENT_PARENT;
	}
	if (status >> 16 == PTRACE_EVENT_CLONE) {
		unsigned long child = 0;
		request(t, PTRACE_GETEVENTMSG, 0, (uintptr_t)&child);
		t->thread = (pid_t)child;
		await(t);
		event = EVENT_CHILD;
	} else if (WSTOPSIG(status) != SIGTRAP) {
		t->pending_signal = WSTOPSIG(status);
	}
	read_context(t);
	return event;
}

static void write_byte(const struct guest *guest, uint64_t address, uint8_t byte)
{
	if (pwrite(guest->memory, &byte, 1, (off_t)address) != 1)
		fail("cannot write at %#jx: %m", (uintmax_t)address);
}

static void run_to(struct stepper *stepper, uint64_t address)
{
	struct tracer *t = (struct tracer *)stepper;
	uint8_t original;
	guest_read(stepper->guest, address, &original, 1);
	write_byte(stepper->guest, address, INT3);
	request(t, PTRACE_CONT, 0, 0);
	int status = await(t);
	if (!WIFSTOPPED(status) || status >> 8 != SIGTRAP)
		fail("the program did not reach %#jx: wait status %#x", (uintmax_t)address, status);
	write_byte(stepper->guest, address, original);
	request(t, PTRACE_POKEUSER, offsetof(struct user, regs.rip), address);
	read_context(t);
}

static void destroy(struct stepper *stepper)
{
	free(stepper);
}

struct stepper *ptrace_stepper_create(struct guest *guest, char **command)
{
	struct tracer *t = malloc(sizeof *t);
	if (!t)
		fail("malloc: %m");
	*t = (struct tracer){
		.stepper = { .guest = guest, .step = step, .run_to = run_to, .destroy = destroy },
		.thread = child_start(command, true),
	};
	if (!WIFSTOPPED(await(t)))
		fail("%s did not start", command[0]);
	request(t, PTRACE_SETOPTIONS, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
	read_context(t);
	guest_attach(guest, t->thread, stepper_sp(&t->stepper));
	return &t->stepper;
}
