#include "clients/capture/cpu.h"

#if defined(__x86_64__) && defined(__LP64__)
#define HOST_LAYOUT (&cpu_amd64)
#elif defined(__i386__)
#define HOST_LAYOUT (&cpu_x86)
#elif defined(__aarch64__) && defined(__LP64__)
#define HOST_LAYOUT (&cpu_arm64)
#elif defined(__arm__)
#define HOST_LAYOUT (&cpu_arm)
#elif defined(__mips__) && defined(__LP64__)
#define HOST_LAYOUT (&cpu_mips64)
#elif defined(__mips__) && !defined(__mips64)
#define HOST_LAYOUT (&cpu_mips)
#elif defined(__powerpc64__)
#define HOST_LAYOUT (&cpu_ppc64)
#elif defined(__powerpc__)
#define HOST_LAYOUT (&cpu_ppc)
#elif defined(__riscv) && defined(__LP64__)
#define HOST_LAYOUT (&cpu_riscv64)
#else
#define HOST_LAYOUT NULL
#endif

static const struct capture_cpu cpus[] = {
	{ "x86_64", &cpu_amd64, .big_endian = false },
	{ "i686", &cpu_x86, .big_endian = false },
	{ "aarch64", &cpu_arm64, .big_endian = false },
	{ "aarch64_be", &cpu_arm64, .big_endian = true },
	{ "arm", &cpu_arm, .big_endian = false },
	{ "armeb", &cpu_arm, .big_endian = true },
	{ "mips", &cpu_mips, .big_endian = false },
	{ "mips", &cpu_mips, .big_endian = true },
	{ "mips64", &cpu_mips64, .big_endian = false },
	{ "mips64", &cpu_mips64, .big_endian = true },
	{ "ppc", &cpu_ppc, .big_endian = true },
	{ "ppc64le", &cpu_ppc64, .big_endian = false },
	{ "ppc64", &cpu_ppc64, .big_endian = true },
	{ "riscv64", &cpu_riscv64, .big_endian = false },
};

const struct capture_cpu *capture_cpu_by_elf(unsigned machine, unsigned word_size, bool big_endian)
{
	for (const struct capture_cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++)
		if (cpu->layout->elf_machine == machine && cpu->layout->word_size == word_size &&
		    cpu->big_endian == big_endian)
			return cpu;
	return NULL;
}

const struct capture_cpu *capture_cpu_of_host(void)
{
	const struct cpu_layout *host = HOST_LAYOUT;
	return host ? capture_cpu_by_elf(host->elf_machine, host->word_size, HOST_BIG_ENDIAN)
		    : NULL;
}

static uint64_t general_register(const struct capture_cpu *cpu,
				 const struct capture_registers *registers, size_t at)
{
	struct bytes set = { registers->general, sizeof registers->general };
	return cpu_number_at(cpu, set, at, cpu->layout->word_size);
}

uint64_t capture_pc(const struct capture_cpu *cpu, const struct capture_registers *registers)
{
	return general_register(cpu, registers, cpu->layout->pc_at);
}

uint64_t capture_sp(const struct capture_cpu *cpu, const struct capture_registers *registers)
{
	return general_register(cpu, registers, cpu->layout->sp_at);
}

uint64_t capture_thread_pointer(const struct capture_cpu *cpu,
				const struct capture_registers *registers)
{
	size_t at = cpu->layout->thread_pointer_at;
	return at ? general_register(cpu, registers, at) : 0;
}

static void store(const struct capture_cpu *cpu, uint8_t *place, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		place[cpu->big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

// Returns the flags that a context gains by it.
static uint32_t copy_set(const struct capture_cpu *cpu, const struct register_set *set,
			 const uint8_t *registers, uint8_t *context)
{
	for (const struct register_run *run = set->runs; run < set->runs + COUNT_OF(set->runs);
	     run++) {
		struct cursor c = cursor_at((struct bytes){ registers, set->size }, run->from,
					    cpu->big_endian);
		for (size_t i = 0; i < run->count; i++)
			store(cpu, context + run->to + i * run->to_size, run->to_size,
			      cursor_uint(&c, run->from_size));
	}
	return set->context_flags;
}

struct bytes cpu_context(const struct capture_cpu *cpu, const struct capture_registers *registers,
			 uint8_t room[CPU_MAX_CONTEXT_SIZE])
{
	const struct cpu_layout *layout = cpu->layout;
	memset(room, 0, layout->context_size);
	uint32_t flags = copy_set(cpu, &layout->general, registers->general, room);
	if (registers->has_floating)
		flags |= copy_set(cpu, &layout->floating, registers->floating, room);
	store(cpu, room + layout->flags_at, layout->flags_size, flags);
	return (struct bytes){ room, layout->context_size };
}
