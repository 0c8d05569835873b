// Whole files: mapped for reading, and written in full. Safe from any thread.
#pragma once

#include "base/error.h"

// Maps a regular file read-only. The mapping outlives the descriptor; release it with file_unmap.
bool file_map_fd(int fd, struct bytes *contents, struct error *err);
// Refuses folders and devices. A pipe is read to its end, and "-" is standard input.
bool file_map(const char *path, struct bytes *contents, struct error *err);
void file_unmap(struct bytes *contents);

// Writes everything, or fails with errno set.
bool file_write_all(int fd, struct bytes data);
// Creates a folder, private to its owner, and any missing parents.
bool file_make_folders(const char *path, struct error *err);
