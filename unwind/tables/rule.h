// The one form that every unwind table is compiled into. A rule says, for a run of instructions,
// how to find the canonical frame address (CFA) and from it the caller's registers.
//
// A rule is a self-contained run of bytes, stored in the index as it is laid out here:
//
//     struct rule | struct recipe, `count` of them | expression bytes | padding to 4
#pragma once

#include "arch/arch.h"

enum rule_source {
	// Where sources overlap, the later one wins. EXIDX knows only a function's body, a
	// Breakpad file only what survived conversion, SFrame only three registers, and
	// .debug_frame is there because someone wanted more than .eh_frame gave. Go's linker makes
	// its .debug_frame from a part of Go's own table.
	SOURCE_EXIDX,
	SOURCE_BREAKPAD,
	SOURCE_SFRAME,
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
	SOURCE_GO,
	SOURCE_COUNT, // of tables

	// Rules that were derived from the code, by the convention that each turned out to follow.
	SOURCE_LINK_REGISTER = SOURCE_COUNT,
	SOURCE_FRAME_POINTER,
	SOURCE_PROLOGUE,
	SOURCE_END,
};

enum rule_flag {
	RULE_OUTERMOST = 1,    // there is no caller
	RULE_SIGNAL_FRAME = 2, // the "caller" was interrupted, and made no call
	RULE_SIGNED_RETURN = 4,
	RULE_PARTIAL = 8,    // registers that go unmentioned are unknown rather than unchanged
	RULE_DOUBTFUL = 16,  // from code that might have been misread, or beside a damaged line
	RULE_ROUGH = 32,     // it may hold only in the function's body
	RULE_SEARCHES = 64,  // it counts up from sp, and may fall short
	RULE_INJECTED = 128, // an ordinary function, whose "caller" was interrupted
};

enum recipe_kind {
	RECIPE_UNKNOWN,	      // the table says something that cannot be followed
	RECIPE_UNDEFINED,     // the table says that the value is gone
	RECIPE_AT_CFA,	      // *(CFA + offset)
	RECIPE_CFA,	      // CFA + offset
	RECIPE_REGISTER,      // base + offset
	RECIPE_AT_EXPRESSION, // *expression
	RECIPE_EXPRESSION,
};

struct recipe {
	uint8_t kind;
	uint8_t target; // a register's slot
	union {
		uint16_t base; // a register's slot
		uint16_t expression_size;
	};
	union {
		int32_t offset;
		uint32_t expression_start; // from the start of the rule
	};
};

#define MAX_RULE_SIZE 2048

struct rule {
	uint16_t size;
	uint8_t source, flags;
	uint8_t return_register; // the slot that, once recovered, is the caller's pc
	uint8_t count;
	uint16_t unused;
	struct recipe cfa;
	struct recipe saved[]; // in order of target
};

static inline struct bytes recipe_expression(const struct rule *rule, const struct recipe *recipe)
{
	struct bytes whole = { (const uint8_t *)rule, rule->size };
	return bytes_clip(whole, recipe->expression_start, recipe->expression_size);
}

// What the rule says of one register, or NULL.
static inline const struct recipe *rule_recipe(const struct rule *rule, unsigned slot)
{
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++)
		if (saved->target == slot)
			return saved;
	return NULL;
}

static inline bool rule_is_derived(const struct rule *rule)
{
	return rule->source >= SOURCE_COUNT;
}

// As `unspool tables` spells it.
static inline const char *rule_source_name(enum rule_source source)
{
	static const char *const names[SOURCE_END] = {
		"exidx",     "breakpad",      "sframe",	       "eh_frame", "debug_frame",
		"gopclntab", "link_register", "frame_pointer", "prologue"
	};
	return names[source];
}
