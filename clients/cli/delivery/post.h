// One try at sending one dump as a live crash, and what to make of the answer. It prints nothing.
// A remote is used by one thread at a time.
#pragma once

#include "clients/cli/remote.h"

#define SNAPSHOT_PART "upload_file_minidump" // for cores and JSON snapshots too
#define MAX_RETRY_AFTER_SECONDS 3600
#define CALLED_OFF "sending was interrupted"

typedef VECTOR(struct http_form_part) form;

enum verdict {
	VERDICT_STORED,	     // Unspool itself has acknowledged it
	VERDICT_REFUSED,     // this dump will never be taken
	VERDICT_FAILED,	     // for now, and perhaps only this dump
	VERDICT_UNAVAILABLE, // for now, and so would any other
	VERDICT_DENIED,	     // nothing will be taken with this token
};

struct post {
	struct remote *remote;
	form extra_parts;	       // annotations and attachments; borrowed
	const atomic_bool *called_off; // if given, setting it ends a try within a second
};

// The caller releases `reply`.
struct post_result {
	enum verdict verdict;
	struct remote_reply reply;
	const char *id;	  // if stored; it points into the reply
	struct error err; // if not
};

// Sends the file that is open as `fd`, which may have lost its name by now.
void post_dump(const struct post *post, int fd, const char *name, struct post_result *result);
