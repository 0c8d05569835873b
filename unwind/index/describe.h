// unspool_describe and unspool_inspect, for each form of file. Private to them.
#pragma once

#include "unwind/include/engine.h"

// The summary starts zeroed. The caller adds the keys for the debug id and for the name that the
// file came under, the family unless it is set, and the "sym:" links.
bool describe_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		  struct error *err);
bool inspect_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		 struct error *err);
bool describe_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		       struct error *err);
bool inspect_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		      struct error *err);

void summary_add_key(struct object_summary *summary, const char *key);
