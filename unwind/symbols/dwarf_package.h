// The index of a .dwp, which is many .dwo files with their sections joined. No state.
#pragma once

#include "base/vector.h"

// Where one .dwo's part of each section starts.
struct package_entry {
	uint64_t id;
	uint32_t info, info_size, abbrevs, string_offsets, range_lists;
};

typedef VECTOR(struct package_entry) package_entry_list;

// Lists the entries of .debug_cu_index in order of `info`. Returns false if any were damaged.
bool package_read(struct bytes index, bool big_endian, package_entry_list *entries);
