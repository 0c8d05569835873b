#include "tests/bench/workload.h"

#include "base/file.h"
#include "unwind/index/index.h"

#include <stdio.h>

void give_up(const char *cause)
{
	fprintf(stderr, "%s\n", cause);
	exit(1);
}

static struct bytes mapped(const char *path)
{
	struct bytes contents;
	struct error err;
	if (!file_map(path, &contents, &err))
		give_up(err.message);
	return contents;
}

void workload_load(struct workload *workload, char **words)
{
	*workload = (struct workload){ 0 };
	for (; *words && strcmp(*words, "--") != 0; words++) {
		struct error err;
		const struct index *index = unspool_open_index(mapped(*words), &err);
		if (!index)
			give_up(err.message);
		vector_push(&workload->indexes, index);
	}
	while (*words && *++words)
		vector_push(&workload->snapshots, mapped(*words));
	if (workload->snapshots.count == 0)
		give_up("give the indexes, then --, then the snapshots");
}

static size_t find(void *context, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	const struct workload *workload = context;
	size_t count = 0;
	vector_each(index, &workload->indexes) {
		const char *id = (*index)->identity.debug_id;
		if (id && strcmp(strchr(query->key, ':') + 1, id) == 0 &&
		    count < UNSPOOL_MAX_CANDIDATES)
			candidates[count++] = *index;
	}
	return count;
}

struct crash_input workload_crash(struct workload *workload, size_t number)
{
	return (struct crash_input){
		.snapshot = workload->snapshots.items[number % workload->snapshots.count],
		.symbols = { .find = find, .context = workload },
	};
}
