// libFuzzer's entry points. `--target=NAME` picks the target, as libFuzzer ignores such options.
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define OPTION "--target="

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Those that share a function differ in their seeds. parsers.py has the same list.
static const struct fuzz_target targets[] = {
	{ "minidump", fuzz_crash, NULL },
	{ "core", fuzz_crash, NULL },
	{ "json", fuzz_crash, NULL },
	{ "sentry", fuzz_crash, NULL },
	{ "jit", fuzz_crash, NULL },
	{ "walk", fuzz_crash, "@(.text|.eh_frame|.ARM.ex*)" },
	{ "cfi", fuzz_tables, "@(.eh_frame*|.debug_frame|.got)" },
	{ "sframe", fuzz_tables, ".sframe" },
	{ "exidx", fuzz_tables, "@(.ARM.ex*|.got)" },
	{ "code", fuzz_code, "@(.text|.plt*|.init|.rel*|.dyn*|.symtab|.opd)" },
	{ "dwarf", fuzz_sources, "@(.debug_*|.gnu_debug*|.noptrdata)" },
	{ "sym", fuzz_breakpad, NULL },
	{ "index", fuzz_index, NULL },
	{ "multipart", fuzz_request, NULL },
	{ "envelope", fuzz_request, NULL },
	{ "replies", fuzz_replies, NULL },
	{ "query", fuzz_query, NULL },
	{ "names", fuzz_names, NULL },
};

const struct fuzz_target *chosen_target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	json_object_seed(1); // or no two runs would be alike
	for (int i = 1; i < *argc; i++)
		for (const struct fuzz_target *t = targets; t < targets + COUNT_OF(targets); t++)
			if (strncmp((*argv)[i], OPTION, strlen(OPTION)) == 0 &&
			    strcmp((*argv)[i] + strlen(OPTION), t->name) == 0)
				chosen_target = t;
	if (chosen_target)
		return 0;
	fprintf(stderr, "give " OPTION "NAME, with one of:");
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		fprintf(stderr, " %s", targets[i].name);
	fprintf(stderr, "\n");
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input;
	input_split(&input, (struct bytes){ data, size });
	for (size_t i = 0; i < input.count; i++)
		input.members[i].contents = exact_copy(input.members[i].contents);
	chosen_target->run(&input);
	for (size_t i = 0; i < input.count; i++)
		free_copy(input.members[i].contents);
	return 0;
}
