// The records of a Breakpad symbol file, a line at a time. A reader borrows the file's bytes, and
// belongs to one thread.
#pragma once

#include "unwind/breakpad/sym_file.h"

// Bits, so that a pass over the file can say which it wants.
enum sym_kind {
	SYM_FILE = 1 << 0,
	SYM_FUNC = 1 << 1,
	SYM_PUBLIC = 1 << 2,
	SYM_LINE = 1 << 3,
	SYM_INLINE_ORIGIN = 1 << 4,
	SYM_INLINE = 1 << 5,
	SYM_CFI_INIT = 1 << 6,
	SYM_CFI = 1 << 7,
	SYM_WIN = 1 << 8,
	SYM_UNKNOWN = 1 << 9, // never yielded: to want these is to count them as damage

	SYM_STACK = SYM_CFI_INIT | SYM_CFI | SYM_WIN,
	SYM_NAMES = SYM_FUNC | SYM_PUBLIC,
};

enum win_type {
	WIN_FPO = 0,
	WIN_FRAME_DATA = 4,
};

// Each kind sets the fields that it has, and leaves the rest zero.
struct sym_record {
	enum sym_kind kind;
	uint64_t address, size;
	uint32_t file, line;
	uint32_t origin, depth;
	bool has_file; // the first form of INLINE has none
	uint32_t arguments_size;
	struct {
		uint32_t type, saved_size, locals_size;
		bool has_program, uses_frame_register;
	} win;
	struct bytes text; // a name, rules, a program, or an INLINE's ranges
};

// What the passes over one file could not read.
struct sym_damage {
	uint64_t count, first_line;
	bool has_second_module;
};

struct sym_reader {
	const struct sym_file *file;
	struct bytes rest;
	uint64_t line_number; // of the last record
	struct sym_damage *damage;
};

static inline struct sym_reader sym_reader_over(const struct sym_file *file,
						struct sym_damage *damage)
{
	return (struct sym_reader){ file, file->body, file->head_number, damage };
}

// Yields the next sound record of one of these kinds, counting the unsound ones on the way.
bool sym_next(struct sym_reader *reader, unsigned kinds, struct sym_record *record);
// Counts the last record as unsound after all.
void sym_reject(struct sym_reader *reader);
// Takes the next range from an INLINE record's text.
bool sym_take_range(struct bytes *ranges, uint64_t *address, uint64_t *size);

// Which of these kinds the file has a sound record of.
unsigned sym_survey(const struct sym_file *file, unsigned kinds);
