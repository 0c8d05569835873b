// The exceptions of systems that have no Linux signals, under the names that rust-minidump gives
// them. Strings are static or live in the snapshot's arena.
#pragma once

#include "unwind/snapshot/snapshot.h"

const char *windows_exception_type(const struct snapshot *snapshot);
const char *mach_exception_type(const struct snapshot *snapshot);

// Whether a call raised it, rather than an instruction's fault.
bool windows_exception_was_raised(const struct snapshot *snapshot);
bool mach_exception_was_raised(const struct snapshot *snapshot);

// A list of these ends with a null name.
struct named_code {
	uint32_t code;
	const char *name;
};

// NULL if the list lacks it, or is itself NULL.
static inline const char *name_of_code(const struct named_code *list, uint64_t code)
{
	for (; list && list->name; list++)
		if (list->code == code)
			return list->name;
	return NULL;
}

static inline const char *name_or_number(const struct snapshot *snapshot,
					 const struct named_code *list, uint32_t code)
{
	return name_of_code(list, code) ?: arena_printf(snapshot->arena, "0x%08x", code);
}
