// The jobs of `unspool tables`. Those that return false have said why. For the main thread only.
#pragma once

#include "base/options.h"
#include "unwind/index/index.h"

// The file that the command was given, and its rules.
struct binary {
	const char *path;
	const string_list *inputs; // that one, and those given with it
	struct object object;
	struct index *index;
};

void print_rules(const struct binary *binary, bool json);
bool print_rule_at(const struct binary *binary, uint64_t address, bool json);

// The code without rules. In text, `as_section` puts it under a heading, to follow the rules.
bool print_missing(const struct binary *binary, bool json, bool as_section);

struct emit_request {
	enum {
		EMIT_SFRAME,
		EMIT_DEBUG_FRAME,
		EMIT_SYM
	} format;
	unsigned sframe_version;
	bool has_derived_rules;
	const char *output; // NULL for standard output
};

bool emit_table(const struct binary *binary, struct emit_request request);
