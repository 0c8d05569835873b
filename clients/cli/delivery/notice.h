// What became of one dump, and how that is told to a person or a script. A notice is plain data,
// and any thread may tell one.
#pragma once

#include "base/error.h"
#include "clients/capture/minidump.h"
#include "clients/cli/delivery/report_id.h"

#include <limits.h>

// The server's part in it. It is zero if nobody was asked.
struct receipt {
	char crash_id[UUID_TEXT_SIZE]; // empty unless it was stored
	struct error failure;
	bool is_refused; // for good
};

struct notice {
	char program[64];
	uint32_t pid;
	struct capture_signal signal; // zero unless it crashed
	char report_id[UUID_TEXT_SIZE];
	char path[PATH_MAX]; // empty if there is no dump, and then `failure` says why
	struct error failure;
	struct receipt receipt;
};

struct audience {
	bool wants_json;
	bool owns_stdout;   // otherwise a person is told on standard error
	const char *server; // NULL if dumps are not sent
	const char *spool;  // NULL if they are written elsewhere
};

// Call both, for every notice. Sending takes a while, and a person need not wait to hear the rest.
void notice_tell_written(const struct notice *notice, const struct audience *audience);
void notice_tell_sent(const struct notice *notice, const struct audience *audience);
