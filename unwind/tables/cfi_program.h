// The instructions inside a CIE or FDE, run into rows. Private to the CFI reader.
#pragma once

#include "unwind/tables/rule_table.h"

#define DW_EH_PE_absptr 0x00
#define DW_EH_PE_omit 0xff

// What a CIE gives to its FDEs.
struct cie {
	uint64_t code_factor;
	int64_t data_factor;
	unsigned address_size;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	struct draft_rule initial;
};

// The cursor's positions must count from the start of the section, which lies at `section_address`.
uint64_t cfi_read_pointer(struct cursor *c, uint8_t encoding, unsigned address_size,
			  uint64_t section_address);

// Runs a CIE's instructions into its `initial` rule. These return false for damage.
bool cfi_run_initial(struct rule_table *table, struct cie *cie, struct cursor instructions);
// Runs an FDE's instructions, and adds the rows from `start` up to `end`.
bool cfi_run_function(struct rule_table *table, const struct cie *cie, struct cursor instructions,
		      uint64_t section_address, uint64_t start, uint64_t end);
