// Picks the files to send from a command's operands. For the main thread only.
#pragma once

#include "base/bytes.h"

#include <jansson.h>

typedef bool upload_sender(void *context, const char *path);

// A file that is named is always sent, for the server to judge; "-" is standard input. From a
// folder, only what looks like a snapshot leaves the machine. A failure is complained of and
// does not stop the rest. Returns whether there was none.
bool upload_snapshots(char **operands, upload_sender *send, void *context);

// Adds "path" and "already_held" to the server's answer, so that a script can tell what it is
// about.
void note_upload(json_t *answer, const char *path, bool was_held);

// Whether the file is there to be read. Complains if not.
bool upload_is_readable(const char *path);
