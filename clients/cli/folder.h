// Operands that mean one thing as a file and another as a folder. No state.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_folder(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
