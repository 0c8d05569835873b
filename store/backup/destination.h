// The folder that a backup or a restore goes into. No file in it is ever written over: each is
// written aside and then renamed, so a copy of the folder that is made of hard links stays whole.
// It belongs to one thread.
#pragma once

#include "store/view.h"

#define DRAFT_FILE "unfinished"

// Makes, locks and marks it. One that exists must be empty, or have that mark. The reserve is kept
// only on the source's own disk. Close it even after a failure.
bool destination_open(struct folder *folder, const char *path, const char *mark,
		      const struct folder *source, uint64_t reserve, struct error *err);
// Also removes any draft.
void destination_close(struct folder *folder);

// Fails unless the backup that it holds, if any, is of an earlier state of the source.
bool destination_is_ancestor(const struct folder *folder, struct view *source, struct error *err);

// Makes DRAFT_FILE afresh, if there is room for that much. Returns its descriptor, or -1.
int draft_begin(const struct folder *folder, uint64_t size, struct error *err);
// Syncs the draft's bytes and gives it its name, which lasts once the file system has been synced.
bool draft_keep(const struct folder *folder, int fd, const char *name, struct error *err);
