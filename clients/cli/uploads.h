// What the commands that send files have in common. For the main thread only.
#pragma once

#include "clients/cli/remote.h"

// Adds "path" and "already_held" to the server's answer, so that a script can tell what it is
// about.
void note_upload(json_t *answer, const char *path, bool was_held);

// One line for a crash that the server has taken.
void print_receipt(const char *path, const struct remote_reply *reply, bool as_json);

// Whether the file is there to be read. Complains if not.
bool upload_is_readable(const char *path);
