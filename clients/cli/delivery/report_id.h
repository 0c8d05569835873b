// The id that a minidump's writer gave it. No state.
#pragma once

#include <stdbool.h>

#define UUID_TEXT_SIZE 37

// Fails if the file is no minidump, or has no id.
bool report_id_read(int fd, char text[UUID_TEXT_SIZE]);
