// libFuzzer's entry points. It leaves to us the options that start with two dashes.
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
static bool is_sparing;

bool is_turn(const struct input *input, unsigned turn)
{
	return !is_sparing || input->dice % 8 == turn;
}

static const struct fuzz_target *target_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		if (strcmp(targets[i].name, name) == 0)
			return &targets[i];
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	json_object_seed(1); // or no two runs would be alike
	for (char **word = *argv; word < *argv + *argc; word++) {
		is_sparing |= strcmp(*word, "--sparing") == 0;
		if (bytes_start_with(bytes_of_string(*word), OPTION))
			chosen_target = target_named(*word + strlen(OPTION));
	}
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
