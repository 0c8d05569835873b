#include "clients/cli/core/origin.h"

#include "clients/capture/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define MAX_AUXV_PADDING 32
#define COMPARED_SIZE KIB // takes in an ELF file's headers and its build id

void origin_ask_proc(struct capture_process *process, struct capture_thread *threads)
{
	char path[64], room[4 * KIB];
	snprintf(path, sizeof path, "/proc/%" PRIu32 "/auxv", process->pid);
	// The vector is full of random addresses. A 32-bit process's has padding after it in /proc.
	struct bytes auxv = machine_read_file(path, room, sizeof room);
	if (auxv.size == 0 || auxv.size > process->auxv.size + MAX_AUXV_PADDING ||
	    !bytes_equal(bytes_clip(auxv, 0, process->auxv.size), process->auxv))
		return;
	process->ran_here = true;
	process->uptime_ms = capture_uptime_ms(process->pid);
	for (struct capture_thread *t = threads; t < threads + process->thread_count; t++) {
		snprintf(path, sizeof path, "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", process->pid,
			 t->id);
		struct bytes name =
			bytes_without_suffix(machine_read_file(path, room, sizeof t->name), "\n");
		if (name.size > 0)
			memcpy(memset(t->name, 0, sizeof t->name), name.data, name.size);
	}
}

// The kernel patches its vDSO for the CPU at hand, so even one build has several.
static bool has_our_vdso(const struct core *core)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives it
	const uint8_t *ours = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
	struct bytes theirs = memory_at(&core->snapshot->memory, core->vdso);
	return ours && bytes_equal(bytes_clip(theirs, 0, SMALLEST_PAGE),
				   (struct bytes){ ours, SMALLEST_PAGE });
}

// Only a regular file is opened, and nothing of it goes into the dump.
static bool lies_here(const struct snapshot *s, const struct module *module)
{
	uint8_t room[COMPARED_SIZE];
	struct stat status;
	if (bytes_start_with(bytes_of_string(module->path), "/proc/") ||
	    lstat(module->path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_size < (off_t)sizeof room)
		return false;
	return bytes_equal(machine_read_file(module->path, room, sizeof room),
			   bytes_clip(memory_at(&s->memory, module->start), 0, sizeof room));
}

bool origin_looks_local(const struct core *core)
{
	const struct snapshot *s = core->snapshot;
	bool has_program = false;
	if (!has_our_vdso(core))
		return false;
	vector_each(module, &s->modules) {
		if (!module->has_header || module->path[0] != '/' ||
		    (module->mappings && module->mappings->file_offset != 0))
			continue;
		if (!lies_here(s, module))
			return false;
		has_program |= module->is_main;
	}
	return has_program;
}
