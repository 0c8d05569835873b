// What the program has told the library. It lies apart from the heap, which may be damaged.
// Any thread may change it. The readers take no lock, and find each value whole even if they have
// stopped a thread in the middle of a change; what they return is good while the threads stay so.
#pragma once

#include "clients/capture/spool.h"

#define SETTINGS_MAX_ANNOTATIONS 64

struct settings {
	struct spool spool; // its folder is absolute
	const char *sender; // or empty
	uint64_t timeout_ms;
};

// These return 0 or an errno, as the public functions do.
int settings_set_spool(const char *folder);
int settings_set(const char *name, const char *value);
int settings_annotate(const char *key, const char *value);

void settings_after_fork(void);

struct settings settings_read(void);
size_t settings_read_annotations(struct capture_annotation into[SETTINGS_MAX_ANNOTATIONS]);
