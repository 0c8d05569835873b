// What a worker writes to standard error, such as libc's last words or a sanitizer's report. It
// goes into a pipe and is logged by the server, so a worker can neither break the log's format nor
// forge or read a line of it. For the thread that owns the worker.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Fails with errno set. The worker gets ends[1]; what it writes past the pipe's room is dropped.
bool remarks_open(int ends[2]);
// Once the worker has ended. Closes the descriptor.
void remarks_log(int fd, pid_t worker);
