// Breakpad's postfix expressions, made from a rule's recipes. No state.
#pragma once

#include "unwind/tables/rule.h"

#define MAX_POSTFIX_SIZE 160

struct postfix {
	char text[MAX_POSTFIX_SIZE];
};

// The CPU and its registers, as Breakpad spells them.
const char *breakpad_cpu_name(const struct arch *arch);
struct postfix postfix_register(const struct arch *arch, unsigned slot);

// Fails if postfix cannot say it. Only the CFA's own recipe may not use the CFA.
bool postfix_from_recipe(const struct arch *arch, bool big_endian, const struct rule *rule,
			 const struct recipe *recipe, struct postfix *out);
// Fails if the text has no room.
bool postfix_add(struct postfix *postfix, unsigned addend);
