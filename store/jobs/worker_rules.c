#include "store/jobs/worker_rules.h"

#include "base/file.h"
#include "unwind/include/engine.h"

bool worker_rules_load(struct store *store, struct error *err)
{
	const char *path = store->settings.grouping_rules;
	struct bytes text = { 0 };
	if (!path)
		return true;
	if (!file_map(path, &text, err)) {
		struct error cause = *err;
		return error_set(err, cause.code, "%s: %s (--grouping-rules)", path, cause.message);
	}
	// A copy, so that every worker of this run has the same rules, whatever befalls the file.
	buffer_append(&store->grouping_rules, text.data,
		      min_u64(text.size, UNSPOOL_MAX_RULES_SIZE + 1));
	file_unmap(&text);
	if (store->grouping_rules.failed)
		return error_no_memory(err);
	struct grouping_rules *rules =
		unspool_parse_rules(buffer_bytes(&store->grouping_rules), path, err);
	bool ok = rules != NULL;
	unspool_free_rules(rules);
	return ok;
}
