// Whole files: mapped for reading, and written in full. Safe from any thread.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// libc's fstat makes a call that can also take a path, which a sandbox must refuse. Where the
// kernel has a call that cannot, and fills in the same struct, this makes that one.
#if defined(SYS_fstat) && defined(__LP64__) && !defined(__mips__) && !defined(__sparc__)
#define FILE_STATUS_TAKES_NO_PATH 1
#else
#define FILE_STATUS_TAKES_NO_PATH 0
#endif
bool file_status(int fd, struct stat *status);

// Maps a regular file read-only. The mapping outlives the descriptor; release it with file_unmap.
bool file_map_fd(int fd, struct bytes *contents, struct error *err);
// Refuses folders and devices. A pipe is read to its end, and "-" is standard input.
bool file_map(const char *path, struct bytes *contents, struct error *err);
void file_unmap(struct bytes *contents);

// Writes everything, or fails with errno set.
bool file_write_all(int fd, struct bytes data);
// Creates a folder, private to its owner, and any missing parents.
bool file_make_folders(const char *path, struct error *err);

// A file that is written aside and then renamed, so that it appears whole or not at all. It starts
// private to its owner, and hidden: ".NAME.XXXXXX" in the same folder.
struct file_draft {
	int fd;
	const char *path; // borrowed
	char aside[PATH_MAX];
};

// These fail with errno set. Finishing closes the draft, and removes it unless `is_whole`.
bool file_draft_open(struct file_draft *draft, const char *path);
bool file_draft_finish(struct file_draft *draft, bool is_whole);
