// What the fuzzing targets share. They are one program, and run on one thread.
#pragma once

#include "unwind/include/engine.h"

// An input is a file, and after it any others that belong with it, each under a line that names it:
//
//     FILE
//     --8<-- symbols/app
//     FILE
//
// So an input of one file is just that file, and can be given to `unspool` as it is.
#define MEMBER_MARK "\n--8<-- "
#define MAX_MEMBERS 16

struct input_member {
	char name[64]; // empty for the first
	struct bytes contents;
};

struct input {
	struct input_member members[MAX_MEMBERS];
	size_t count; // at least 1
	// A hash of it all. Choices are made by this, so that a finding happens again.
	uint32_t dice;
};

// The members borrow from `whole`.
void input_split(struct input *input, struct bytes whole);

struct fuzz_target {
	const char *name;
	void (*run)(const struct input *input);
	// A shell pattern for the ELF sections that deserve most of the mutations; or NULL.
	const char *sections;
};

extern const struct fuzz_target *chosen_target;

// Whether to make a costly check. With `--sparing`, each `turn` gets one input in eight.
bool is_turn(const struct input *input, unsigned turn);

void fuzz_crash(const struct input *input);
void fuzz_tables(const struct input *input);
void fuzz_code(const struct input *input);
void fuzz_sources(const struct input *input);
void fuzz_breakpad(const struct input *input);
void fuzz_index(const struct input *input);
void fuzz_request(const struct input *input);
void fuzz_replies(const struct input *input);
void fuzz_query(const struct input *input);
void fuzz_names(const struct input *input);

// Looks up all that an index holds, and evaluates its expressions.
void consult_index(const struct index *index);
// The first member is a request, and the others are symbols.
void answer_symbolication(const struct input *input);

// Checks. One that fails aborts, which makes the input a finding.

#define require(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))
_Noreturn void broken(const char *file, int line, const char *promise);

void require_json(struct bytes text);
void require_utf8(const char *text); // or NULL
// A refusal names its cause, and no input is large enough to use up a budget of memory.
void require_fair_refusal(const struct error *err);

// A copy in a heap block of just that size, so that a read past either end is seen.
struct bytes exact_copy(struct bytes original);
void free_copy(struct bytes copy);
