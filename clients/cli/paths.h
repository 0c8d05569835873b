// Operands that may be files or folders, and room to unpack them in. Safe from any thread.
#pragma once

#include "base/error.h"

bool is_folder(const char *path);

// `named` is true for the operand itself, and false for a file found beneath it: a folder holds
// all sorts of things, so those of the wrong kind are passed over quietly. Returns success.
typedef bool path_visitor(void *context, const char *path, bool named);

// Visits the path, or if it is a folder every regular file beneath it, in order of name. Links to
// files are followed, and links to folders are not. It complains of what it cannot read and goes
// on, and returns whether all was read and every visit succeeded.
bool visit_files(const char *path, path_visitor *visit, void *context);

// An empty file with no name, or -1. Not in /tmp, which is often memory.
int open_scratch(struct error *err);
