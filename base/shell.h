// Strangers' text, in a command that someone may paste into a shell. No state.
#pragma once

#include "base/buffer.h"

// Appends `text` as one word, quoted if it has to be.
void shell_append_word(struct buffer *out, const char *text);
