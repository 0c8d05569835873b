// What has been learned of a symbol file, kept in the cache so that a later run need not open the
// file. For one thread at a time.
#pragma once

#include "clients/cli/local_file.h"

// Fills in all of a file that has a path and a stamp, if there is a sound note of it.
bool file_note_recall(struct local_file *file, const char *cache_folder, struct arena *arena);
// Of a file that has been inspected. A failure costs only time.
void file_note_save(const struct local_file *file, const char *cache_folder);
