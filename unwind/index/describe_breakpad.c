#include "unwind/index/describe.h"

bool describe_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		       struct error *err)
{
	(void)file, (void)arena, (void)summary;
	return error_set(err, ERR_WRONG_KIND, "this looks like a Breakpad symbol file");
}

bool inspect_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		      struct error *err)
{
	return describe_breakpad(file, arena, summary, err);
}
