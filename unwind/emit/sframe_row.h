// What SFrame keeps of a rule, and the words that say it. Private to the SFrame writer. No state.
#pragma once

#include "base/buffer.h"
#include "unwind/tables/rule.h"

struct sframe_dialect {
	const struct arch *arch;
	bool big_endian;
	unsigned version;
};

// A value: base + offset, or the word there.
struct sframe_value {
	enum {
		VALUE_UNCHANGED,
		VALUE_FROM_CFA,
		VALUE_FROM_REGISTER,
		VALUE_BEYOND_SFRAME
	} kind;
	bool loads;
	uint8_t base; // a register's slot
	int32_t offset;
};

struct sframe_row {
	uint32_t start; // from that of its function
	unsigned flags; // enum rule_flag
	struct sframe_value cfa, ra, fp;
	bool needs_flexible;
	// In a PLT, the CFA is `rise` higher from byte `from` of each stub. Otherwise all zero.
	struct {
		uint8_t size, from;
		int32_t rise;
	} stub;
};

// Returns NULL, or else why the dialect cannot express the rule.
const char *sframe_row_from_rule(const struct sframe_dialect *dialect, const struct rule *rule,
				 struct sframe_row *row);

bool sframe_rows_agree(const struct sframe_row *a, const struct sframe_row *b);

// Appends all of a row that follows its address.
void sframe_row_write(struct buffer *out, const struct sframe_dialect *dialect,
		      const struct sframe_row *row, bool flexible);

// Where a call pushes the return address, no row needs to say so.
static inline int sframe_fixed_return_offset(const struct arch *arch)
{
	return arch->link == NO_REGISTER ? -arch->register_size : 0;
}
