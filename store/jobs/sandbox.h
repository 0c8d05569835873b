// What a process that reads strangers' files may still ask of the kernel. Entering is for a process
// with one thread, and cannot be undone. Whatever the kernel lacks is left out; any other failure
// is an error.
#pragma once

#include "base/error.h"

// Whether this kernel, and any container around the process, offers these. Safe from any thread.
bool sandbox_has_seccomp(void);
bool sandbox_has_landlock(void);

// Leaves memory, threads and the descriptors that the process is handed: no path, socket, program
// or other process.
bool sandbox_enter(bool unpacks, struct error *err);
// For a process that is about to run `program`, which has libraries to load. It can read those and
// no other file, write none, and reach no socket or other process.
bool sandbox_enter_for_program(const char *program, struct error *err);
