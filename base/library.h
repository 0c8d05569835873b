// Shared libraries that are loaded on first use, because loading them takes longer than a walk.
// Safe from any thread. A library stays loaded.
#pragma once

#include "base/error.h"

struct library_function {
	const char *name;
	void *pointer; // to the function pointer that is to be set
};

bool library_load(const char *soname, const struct library_function *wanted, size_t count,
		  struct error *err);
