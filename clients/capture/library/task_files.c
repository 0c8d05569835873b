#include "clients/capture/library/task_files.h"

#include "clients/capture/machine.h"
#include "clients/capture/numerals.h"

#include <sys/stat.h>

// The start of a file, without its last newline. Empty if it cannot be read.
struct line {
	char text[256];
};

static struct line read_line(uint32_t id, const char *file)
{
	char path[64];
	stpcpy(stpcpy(numeral_put(stpcpy(path, "/proc/self/task/"), id, 10, 1), "/"), file);
	struct line line;
	size_t size = machine_read_file(path, line.text, sizeof line.text).size;
	line.text[size > 0 ? size - 1 : 0] = '\0';
	return line;
}

// A folder has two links, and one for each folder in it.
bool task_is_alone(void)
{
	struct stat tasks;
	return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 3;
}

// 4711 (any name) S 1 ...
bool task_is_busy(uint32_t id)
{
	struct line line = read_line(id, "stat");
	const char *name_end = strrchr(line.text, ')');
	return name_end && name_end[1] && (name_end[2] == 'R' || name_end[2] == 'D');
}

void task_name(uint32_t id, char name[16])
{
	struct line line = read_line(id, "comm");
	memcpy(name, line.text, strnlen(line.text, 16));
}

static bool take_last_number(char *text, uintptr_t *value)
{
	char *space = strrchr(text, ' ');
	if (!space || strncmp(space, " 0x", 3) != 0)
		return false;
	const char *digits = space + 3;
	uint64_t number = numeral_take(&digits, 16);
	*space = '\0';
	*value = (uintptr_t)number;
	return *value == number;
}

// The system call's number and arguments, then sp and pc; or "running".
bool task_whereabouts(uint32_t id, uintptr_t *sp, uintptr_t *pc)
{
	struct line line = read_line(id, "syscall");
	return take_last_number(line.text, pc) && take_last_number(line.text, sp);
}
