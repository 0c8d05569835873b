#include "clients/cli/supervisor/postmortem.h"

#include "clients/capture/address_space.h"
#include "clients/capture/signal_frame.h"
#include "clients/cli/supervisor/proc.h"

#include <sys/uio.h>

#define MAX_NESTED_HANDLERS 64

void postmortem_remember(struct traced_thread *thread, const siginfo_t *info)
{
	struct capture_registers registers;
	const struct capture_cpu *cpu = inspect_registers(thread->id, &registers);
	if (!cpu)
		return;
	thread->caught = thread->caught ?: malloc(sizeof *thread->caught);
	struct delivery *caught = thread->caught;
	if (!caught)
		return;
	caught->info = *info;
	caught->registers = registers;
	struct iovec ours = { caught->stack, sizeof caught->stack };
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's
	struct iovec theirs = { (void *)capture_sp(cpu, &registers), sizeof caught->stack };
	ssize_t size = process_vm_readv(thread->id, &ours, 1, &theirs, 1, 0);
	caught->stack_size = size > 0 ? (size_t)size : 0;
}

static struct capture_signal signal_of(const siginfo_t *info)
{
	// In a signal that a process sent, the sender's ids lie where the address would be.
	uint64_t address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
	return (struct capture_signal){ info->si_signo, info->si_code, address };
}

static bool is_inside_handler(const struct capture_process *process, uint64_t sp,
			      struct interruption interrupted)
{
	struct range stack = { sp, UINT64_MAX };
	struct signal_frame frame;
	for (int i = 0; i < MAX_NESTED_HANDLERS &&
			signal_frame_find(process->cpu, &process->memory, stack, &frame);
	     i++) {
		if (frame.interrupted.pc == interrupted.pc &&
		    frame.interrupted.sp == interrupted.sp)
			return true;
		stack.start = frame.address + 1;
	}
	return false;
}

static bool is_code(const struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = mapping_at(space, address);
	return mapping && mapping->executable;
}

// A handler that has long since jumped out can leave its signal frame lying in some function's
// unused buffer. But if it were still running, the return addresses above it would be as they were.
static bool callers_are_unchanged(const struct capture_process *process,
				  const struct delivery *caught)
{
	struct mapping *room = calloc(address_space_measure(process) + 1, sizeof *room);
	uint8_t *now = malloc(sizeof caught->stack);
	uint64_t sp = capture_sp(process->cpu, &caught->registers);
	bool unchanged = room && now;
	if (unchanged) {
		struct address_space space;
		address_space_init(&space, process, room);
		const struct mapping *stack = mapping_at(&space, sp);
		size_t size = min_u64(stack ? stack->range.end - sp : 0, caught->stack_size);
		size = process->memory.read(process->memory.context, sp, now, size);
		struct cursor before =
			cpu_cursor(process->cpu, (struct bytes){ caught->stack, size });
		struct cursor after = cpu_cursor(process->cpu, (struct bytes){ now, size });
		while (unchanged && cursor_more(&before)) {
			uint64_t word = cpu_word(process->cpu, &before);
			unchanged =
				cpu_word(process->cpu, &after) == word || !is_code(&space, word);
		}
	}
	free(room);
	free(now);
	return unchanged;
}

// Whether the fatal signal only repeats one that this thread caught and never got past. Either a
// handler raised it again, or the kernel found no room on the stack to call one. The repeat says
// nothing about the fault.
static bool is_repeat(const struct capture_process *process, const siginfo_t *fatal,
		      const struct delivery *caught, const struct capture_registers *now)
{
	bool raised = fatal->si_code <= 0 && fatal->si_pid == proc_inner_pid((pid_t)process->pid);
	if (!caught || caught->info.si_signo != fatal->si_signo ||
	    !(raised || fatal->si_code == SI_KERNEL))
		return false;
	const struct capture_cpu *cpu = process->cpu;
	struct interruption then = { capture_pc(cpu, &caught->registers),
				     capture_sp(cpu, &caught->registers) };
	if (capture_pc(cpu, now) == then.pc && capture_sp(cpu, now) == then.sp)
		return true;
	return raised && is_inside_handler(process, capture_sp(cpu, now), then) &&
	       callers_are_unchanged(process, caught);
}

static void blame_first_signal(struct inspection *in, const struct tracee *tracee,
			       const siginfo_t *fatal)
{
	// A signal that a handler sent with kill() may be taken by any thread.
	struct capture_process *process = &in->process;
	size_t candidates = fatal->si_code == SI_USER ? in->threads.count : 1;
	for (size_t turn = 0; turn < candidates; turn++) {
		size_t i = (process->crashing_thread + turn) % in->threads.count;
		struct capture_thread *thread = &in->threads.items[i];
		const struct delivery *caught = tracee_find(tracee, (pid_t)thread->id)->caught;
		if (is_repeat(process, fatal, caught, &thread->registers)) {
			process->crashing_thread = i;
			process->signal = signal_of(&caught->info);
			thread->registers = caught->registers;
			return;
		}
	}
}

static bool add_threads(struct inspection *in, const struct tracee *tracee, struct error *err)
{
	vector_each(thread, &tracee->threads) {
		struct error ignored;
		if (thread->id == tracee->doomed) {
			in->process.crashing_thread = in->threads.count;
			if (!inspection_add(in, thread->id, err))
				return false;
		} else if (in->threads.count < CAPTURE_MAX_THREADS - 1) {
			(thread->state == THREAD_HELD ? inspection_add : inspection_add_sleeper)(
				in, thread->id, &ignored);
		}
	}
	return true;
}

bool postmortem_inspect(struct inspection *in, const struct tracee *tracee, struct error *err)
{
	if (!inspection_init(in, tracee->pid, tracee->doomed, err) || !add_threads(in, tracee, err))
		return false;
	siginfo_t fatal;
	if (!inspect_signal(tracee->doomed, &fatal))
		return error_from_errno(err, "cannot inspect the process");
	in->process.signal = signal_of(&fatal);
	blame_first_signal(in, tracee, &fatal);
	return true;
}
