// Command lines, declared as a table that also prints the help. For the main thread only.
#pragma once

#include "base/vector.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_MISUSED = 2,
};

// The strings are borrowed; the owner calls vector_deinit.
typedef VECTOR(const char *) string_list;

struct option_spec {
	const char *name;	 // "listen", for --listen
	const char *placeholder; // "HOST:PORT"; NULL for a flag
	const char *help;
	const char *variable; // read from the environment when the option is absent; may be NULL
	// Exactly one of these receives the value.
	bool *flag;
	const char **text;
	string_list *list;
};

struct usage {
	const char *command;  // "unspool walk"
	const char *operands; // "PATH..."
	const char *about;
	const struct option_spec *options; // ends with a zeroed entry
	size_t min_operands, max_operands;
	bool operands_end_options; // as for `env`: what follows the first operand is not ours
	bool takes_negations;	   // a word such as -os:Linux is an operand
};

// Returns the index in argv of the first operand; the rest follow it. Prints the help and exits for
// --help, and exits as usage_fail does for a mistake.
int options_parse(const struct usage *usage, int argc, char **argv);

// Reads a flag's value such as "65536", "512M" or "4GiB", or fails as usage_fail does.
uint64_t options_size(const struct usage *usage, const char *flag, const char *text);

// Reads a flag's whole number, from 1 to `most`, or fails likewise.
uint64_t options_count(const struct usage *usage, const char *flag, const char *text,
		       uint64_t most);

// Says what is wrong and how to get help, and exits with EXIT_MISUSED.
_Noreturn void usage_fail(const struct usage *usage, const char *format, ...) PRINTF_LIKE(2, 3);
