#include "clients/cli/supervisor/inspection.h"

#include "clients/cli/supervisor/proc.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <asm/ldt.h>
#define NARROW_MACHINE EM_386
#else
#define NARROW_MACHINE EM_ARM
#endif

#define MAX_MAPS_SIZE (64 * MIB)
#define MAX_AUXV_SIZE (4 * KIB)

// What this machine's 32-bit programs run on.
static const struct capture_cpu *narrow_cpu(void)
{
	return capture_cpu_by_elf(NARROW_MACHINE, 4, HOST_BIG_ENDIAN);
}

bool inspect_signal(pid_t id, siginfo_t *info)
{
	return ptrace(PTRACE_GETSIGINFO, id, NULL, info) == 0;
}

// Returns how much of the room the set took, or 0.
static size_t read_regset(pid_t id, long type, void *into, size_t size)
{
	struct iovec room = { into, size };
	return ptrace(PTRACE_GETREGSET, id, type, &room) == 0 ? room.iov_len : 0;
}

const struct capture_cpu *inspect_registers(pid_t id, struct capture_registers *registers)
{
	*registers = (struct capture_registers){ 0 };
	const struct capture_cpu *cpu = capture_cpu_of_host();
	size_t size = read_regset(id, NT_PRSTATUS, registers->general, cpu->layout->general.size);
	if (size == 0)
		return NULL;
	if (size < cpu->layout->general.size)
		cpu = narrow_cpu();
	const struct register_set *floating = &cpu->layout->floating;
	registers->has_floating =
		floating->size > 0 && read_regset(id, floating->note_type, registers->floating,
						  floating->size) == floating->size;
	return cpu;
}

// Where it is not among the general registers.
static uint64_t read_thread_pointer(const struct capture_cpu *cpu,
				    const struct capture_thread *thread)
{
#if defined(__x86_64__)
	const size_t gs_at = 40;
	if (cpu != narrow_cpu())
		return 0;
	struct bytes general = { thread->registers.general, sizeof thread->registers.general };
	struct user_desc segment = { 0 };
	ptrace(PTRACE_GET_THREAD_AREA, thread->id, cpu_number_at(cpu, general, gs_at, 2) / 8,
	       &segment);
	return segment.base_addr;
#else
	uint64_t pointer = 0;
	read_regset((pid_t)thread->id, NT_ARM_TLS, &pointer, cpu->layout->word_size);
	return pointer;
#endif
}

static size_t read_memory(void *fd, uint64_t address, void *into, size_t size)
{
	ssize_t done = pread(*(int *)fd, into, size, (off_t)address);
	return done > 0 ? (size_t)done : 0;
}

// The kinds of entry are small numbers. Read as 64 bits, a 32-bit one has its value on top.
static const struct capture_cpu *cpu_of(struct bytes auxv)
{
	struct cursor c = cursor_over(auxv, HOST_BIG_ENDIAN);
	for (; cursor_more(&c); cursor_uint(&c, 8))
		if (cursor_uint(&c, 8) > UINT32_MAX)
			return narrow_cpu();
	return capture_cpu_of_host();
}

bool inspection_init(struct inspection *in, pid_t pid, pid_t witness, struct error *err)
{
	*in = (struct inspection){ .memory_fd = proc_open(witness, "mem") };
	if (in->memory_fd < 0)
		return error_from_errno(err, "cannot inspect the process");
	if (!proc_read(witness, "maps", MAX_MAPS_SIZE, &in->maps, err) ||
	    !proc_read(witness, "auxv", MAX_AUXV_SIZE, &in->auxv, err))
		return false;
	in->process = (struct capture_process){
		.cpu = cpu_of(buffer_bytes(&in->auxv)),
		.pid = (uint32_t)pid,
		.uptime_ms = capture_uptime_ms((uint32_t)pid),
		.ran_here = true,
		.maps = buffer_bytes(&in->maps),
		.auxv = buffer_bytes(&in->auxv),
		.memory = { read_memory, &in->memory_fd },
	};
	return true;
}

void inspection_deinit(struct inspection *in)
{
	if (in->memory_fd >= 0)
		close(in->memory_fd);
	vector_deinit(&in->threads);
	buffer_deinit(&in->maps);
	buffer_deinit(&in->auxv);
}

static bool add_thread(struct inspection *in, struct capture_thread thread, struct error *err)
{
	proc_read_name((pid_t)thread.id, thread.name, sizeof thread.name);
	bool is_added = vector_push(&in->threads, thread);
	in->process.threads = in->threads.items;
	in->process.thread_count = in->threads.count;
	return is_added || error_no_memory(err);
}

bool inspection_add(struct inspection *in, pid_t id, struct error *err)
{
	struct capture_thread thread = { .id = (uint32_t)id };
	const struct capture_cpu *cpu = inspect_registers(id, &thread.registers);
	if (!cpu)
		return error_from_errno(err, "cannot read the registers of thread %d", id);
	if (cpu != in->process.cpu)
		return error_set(err, ERR_UNSUPPORTED, "thread %d runs %s code in a program for %s",
				 id, cpu->name, in->process.cpu->name);
	thread.thread_pointer = read_thread_pointer(cpu, &thread);
	return add_thread(in, thread, err);
}

static void put_word(const struct cpu_layout *layout, uint8_t *at, uint64_t value)
{
	uint32_t narrow = (uint32_t)value;
	memcpy(at, layout->word_size == 4 ? (void *)&narrow : &value, layout->word_size);
}

bool inspection_add_sleeper(struct inspection *in, pid_t id, struct error *err)
{
	uint64_t sp, pc;
	if (!proc_read_sleep(id, &sp, &pc))
		return error_set(err, ERR_UNSUPPORTED,
				 "thread %d is busy in the kernel, and does not stop", id);
	struct capture_thread thread = { .id = (uint32_t)id };
	const struct cpu_layout *layout = in->process.cpu->layout;
	put_word(layout, thread.registers.general + layout->sp_at, sp);
	put_word(layout, thread.registers.general + layout->pc_at, pc);
	return add_thread(in, thread, err);
}
