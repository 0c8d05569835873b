#include "clients/cli/supervisor/postmortem.h"

#include "clients/capture/address_space.h"
#include "clients/capture/signal_frame.h"
#include "clients/cli/supervisor/proc.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_MAPS_SIZE (64 * MIB)
#define MAX_AUXV_SIZE (4 * KIB)
#define MAX_NESTED_HANDLERS 64

static size_t read_memory(void *fd, uint64_t address, void *into, size_t size)
{
	ssize_t done = pread(*(int *)fd, into, size, (off_t)address);
	return done > 0 ? (size_t)done : 0;
}

static void read_name(pid_t id, struct capture_thread *thread)
{
	char file[32];
	snprintf(file, sizeof file, "task/%d/comm", id);
	struct buffer line = { 0 };
	struct error ignored;
	if (proc_read(id, file, sizeof thread->name, &line, &ignored) && line.size > 0)
		memcpy(thread->name, line.data, line.size - 1);
	buffer_deinit(&line);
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
	uint64_t *now = malloc(sizeof caught->stack),
		 sp = capture_sp(process->cpu, &caught->registers);
	bool unchanged = room && now;
	if (unchanged) {
		struct address_space space;
		address_space_init(&space, process, room);
		const struct mapping *stack = mapping_at(&space, sp);
		size_t size = min_u64(stack ? stack->range.end - sp : 0,
				      caught->stack_words * sizeof *now);
		size = process->memory.read(process->memory.context, sp, now, size);
		for (size_t i = 0; i < size / sizeof *now && unchanged; i++)
			unchanged =
				now[i] == caught->stack[i] || !is_code(&space, caught->stack[i]);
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
	bool raised = fatal->si_code <= 0 && fatal->si_pid == (pid_t)process->pid;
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

static void blame_first_signal(struct postmortem *pm, const struct tracee *tracee,
			       const siginfo_t *fatal)
{
	// A signal that a handler sent with kill() may be taken by any thread.
	struct capture_process *process = &pm->process;
	size_t candidates = fatal->si_code == SI_USER ? pm->threads.count : 1;
	for (size_t turn = 0; turn < candidates; turn++) {
		size_t i = (process->crashing_thread + turn) % pm->threads.count;
		struct capture_thread *thread = &pm->threads.items[i];
		const struct delivery *caught = tracee_find(tracee, (pid_t)thread->id)->caught;
		if (is_repeat(process, fatal, caught, &thread->registers)) {
			process->crashing_thread = i;
			process->signal = signal_of(&caught->info);
			thread->registers = caught->registers;
			return;
		}
	}
}

static bool read_threads(struct postmortem *pm, const struct tracee *tracee,
			 const struct traced_thread *doomed, struct error *err)
{
	vector_each(traced, &tracee->threads) {
		bool fits = traced == doomed || pm->threads.count < CAPTURE_MAX_THREADS - 1;
		struct capture_thread thread;
		if (!fits || !tracee_read_registers(traced->id, &thread, err)) {
			if (traced == doomed)
				return false;
			continue;
		}
		if (traced == doomed)
			pm->process.crashing_thread = pm->threads.count;
		read_name(traced->id, &thread);
		if (!vector_push(&pm->threads, thread))
			return error_no_memory(err);
	}
	return true;
}

bool postmortem_init(struct postmortem *pm, const struct tracee *tracee,
		     const struct traced_thread *doomed, struct error *err)
{
	// The main thread may be gone, and its folder in /proc empty, so this one's is used.
	pid_t id = doomed->id;
	*pm = (struct postmortem){ .memory_fd = proc_open(id, "mem") };
	siginfo_t fatal;
	if (pm->memory_fd < 0 || !tracee_read_signal(id, &fatal))
		return error_from_errno(err, "cannot inspect the process");
	if (!read_threads(pm, tracee, doomed, err) ||
	    !proc_read(id, "maps", MAX_MAPS_SIZE, &pm->maps, err) ||
	    !proc_read(id, "auxv", MAX_AUXV_SIZE, &pm->auxv, err))
		return false;
	struct capture_process *process = &pm->process;
	process->cpu = capture_cpu_of_host();
	process->pid = (uint32_t)tracee->pid;
	process->uptime_ms = capture_uptime_ms(process->pid);
	process->ran_here = true;
	process->signal = signal_of(&fatal);
	process->threads = pm->threads.items;
	process->thread_count = pm->threads.count;
	process->maps = buffer_bytes(&pm->maps);
	process->auxv = buffer_bytes(&pm->auxv);
	process->memory = (struct capture_memory){ read_memory, &pm->memory_fd };
	blame_first_signal(pm, tracee, &fatal);
	return true;
}

void postmortem_deinit(struct postmortem *pm)
{
	if (pm->memory_fd >= 0)
		close(pm->memory_fd);
	vector_deinit(&pm->threads);
	buffer_deinit(&pm->maps);
	buffer_deinit(&pm->auxv);
}
