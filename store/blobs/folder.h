// The data folder, held by one server at a time. Once open it is safe from any thread.
#pragma once

#include "base/error.h"

#include <limits.h>

#define DEFAULT_RESERVE UINT64_MAX
// These two hold spares: files that are cheap to get again, and that give way when the disk is
// short.
#define SPARE_FOLDER "spare"
#define SPARE_PATTERN "+([0-9a-f]).sym"
#define COPIES_FOLDER "copies" // of symbol files that lie in a bucket
#define COPIES_PATTERN "+([-0-9a-f]).blob"

#define INDEX_FOLDER "indexes"
#define INDEX_PATTERN "+([0-9a-f]).v+([0-9])" // the name of one, of any version

struct folder {
	const char *path; // borrowed
	int fd;		  // holds the lock
	uint64_t reserve; // of free space, that strangers' files may not take
};

struct path {
	char text[PATH_MAX];
};

// Creates the folder if need be and locks it, but changes nothing inside. A reserve of
// DEFAULT_RESERVE is fitted to the disk.
bool folder_open(struct folder *folder, const char *path, uint64_t reserve, struct error *err);
// For another process than its server: this neither makes it nor locks it.
bool folder_enter(struct folder *folder, const char *path, struct error *err);
// Fails with ERR_CONFLICT if another process has.
bool folder_lock(const struct folder *folder, struct error *err);
void folder_close(struct folder *folder);

// Of its whole file system, or 0 if that will not say.
uint64_t folder_disk_size(const struct folder *folder);
// The free space beyond the reserve.
uint64_t folder_room(const struct folder *folder);
// Fails unless that much can be written and leave the reserve whole, even with the spare files
// gone.
bool folder_check_room(const struct folder *folder, uint64_t size, struct error *err);
bool folder_drop_spares(const struct folder *folder, struct error *err);

// Names are relative to the folder, and are the program's own: never a stranger's text.
struct path folder_path(const struct folder *folder, const char *name);
bool folder_has(const struct folder *folder, const char *name);

// Makes a subfolder if need be, and removes the files in it that match the shell pattern `ours`,
// unless they match `kept`. The folder may be one that other things use too.
bool folder_prune(const struct folder *folder, const char *name, const char *ours, const char *kept,
		  struct error *err);

// Moves a file to `name`, making folders as needed. Its bytes and every entry that leads to it are
// on disk when this returns.
bool folder_install(const struct folder *folder, int fd, const char *from, const char *name,
		    struct error *err);
// Removes a file for good. One that is absent is no error.
bool folder_remove(const struct folder *folder, const char *name, struct error *err);
