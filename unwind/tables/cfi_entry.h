// The records of a CFI section, CIEs and FDEs, and the pointers inside them. Private to the CFI
// reader. Everything borrows the section's bytes, and cursors count from its start.
#pragma once

#include "unwind/tables/rule_table.h"

#define NO_CIE UINT64_MAX

struct cfi_section {
	struct rule_table *table;
	const struct table_bytes *bytes;
	enum rule_source source;
	const struct section *text, *data; // what pointers may be relative to; NULL if not known
};

struct cfi_entry {
	struct cursor body;  // what follows the length and the id
	uint64_t cie_offset; // NO_CIE if this is one
	bool is_terminator;
};

// What a CIE gives to its FDEs.
struct cie {
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	unsigned address_size, segment_size;
	uint8_t pointer_encoding;
	bool has_augmentation_data, is_signal_frame;
	struct cursor instructions;
};

struct fde {
	uint64_t start, end;
	struct cursor instructions;
};

struct cfi_section cfi_section_of(struct rule_table *table, const struct table_bytes *bytes,
				  enum rule_source source);

// Steps over one entry.
struct cfi_entry cfi_read_entry(struct cursor *c, enum rule_source source);

// These take bounded time, and return false for damage.
bool cfi_read_cie(const struct table_bytes *section, enum rule_source source, uint64_t offset,
		  unsigned word_size, struct cie *cie);
bool cfi_read_fde(const struct cfi_section *section, const struct cie *cie, struct cursor body,
		  struct fde *fde);

// Reads an address of code in the CIE's encoding. `function` is where the FDE starts, if known.
uint64_t cfi_read_location(const struct cfi_section *section, const struct cie *cie,
			   struct cursor *c, uint64_t function);
// Where an .eh_frame_hdr says that .eh_frame starts; 0 if it does not.
uint64_t cfi_read_header(const struct table_bytes *header, unsigned word_size);
