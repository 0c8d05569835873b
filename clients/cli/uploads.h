// What the commands that send files have in common. For the main thread only.
#pragma once

#include "base/bytes.h"

#include <jansson.h>

// Adds "path" and "already_held" to the server's answer, so that a script can tell what it is
// about.
void note_upload(json_t *answer, const char *path, bool was_held);

// Whether the file is there to be read. Complains if not.
bool upload_is_readable(const char *path);
