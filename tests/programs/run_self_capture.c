// Overflows its stack, and calls the minidump writer from its own signal handler.
#include "clients/capture/minidump.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const char *output;
static int pipe_ends[2];

// Through a pipe, a page at a time, so that a bad address is an error and not a second fault.
static size_t read_memory(void *context, uint64_t address, void *into, size_t size)
{
	(void)context;
	size_t done = 0;
	while (done < size) {
		size_t part = min_u64(size - done, 4096 - (address + done) % 4096);
		if (write(pipe_ends[1], (const char *)address + done, part) != (ssize_t)part ||
		    read(pipe_ends[0], (char *)into + done, part) != (ssize_t)part)
			break;
		done += part;
	}
	return done;
}

static struct bytes slurp(const char *path, uint8_t *room, size_t capacity)
{
	int fd = open(path, O_RDONLY);
	size_t size = 0;
	for (ssize_t more; (more = read(fd, room + size, capacity - size)) > 0;)
		size += (size_t)more;
	close(fd);
	return (struct bytes){ room, size };
}

// It reports the handler's own registers, so the writer must find the interrupted stack itself.
static void on_fault(int number, siginfo_t *info, void *interrupted)
{
	(void)interrupted;
	static uint8_t maps[1 << 16], auxv[1 << 12];
	static struct capture_thread thread = { .name = "self" };
	const struct capture_cpu *cpu = capture_cpu_of_host();
	uintptr_t pc = (uintptr_t)on_fault, sp = (uintptr_t)__builtin_frame_address(0);
	memcpy(thread.registers.general + cpu->layout->pc_at, &pc, sizeof pc);
	memcpy(thread.registers.general + cpu->layout->sp_at, &sp, sizeof sp);
	thread.id = (uint32_t)getpid();
	struct capture_process process = {
		.cpu = cpu,
		.ran_here = true,
		.uptime_ms = capture_uptime_ms(0),
		.pid = thread.id,
		.signal = { number, info->si_code, (uintptr_t)info->si_addr },
		.threads = &thread,
		.thread_count = 1,
		.maps = slurp("/proc/self/maps", maps, sizeof maps),
		.auxv = slurp("/proc/self/auxv", auxv, sizeof auxv),
		.memory = { .read = read_memory },
	};
	_exit(minidump_write(open(output, O_WRONLY | O_CREAT, 0600), &process) ? 0 : 1);
}

static int recurse(int depth)
{
	volatile char ballast[200];
	ballast[0] = (char)depth;
	return depth < 0 ? 0 : recurse(depth + 1) + ballast[0];
}

int main(int argc, char **argv)
{
	static char alternate[1 << 16];
	if (argc != 2 || pipe(pipe_ends) != 0)
		return 2;
	output = argv[1];
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigaction(SIGSEGV, &action, NULL);
	return recurse(0);
}
