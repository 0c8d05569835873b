#include "unwind/index/generated.h"

#include "unwind/index/draft.h"

bool index_build_generated(const struct generated_code *code, struct buffer *out)
{
	const struct rule_table *table = code->table;
	if (table->rows.failed || table->rules.failed || code->symbols->failed)
		return false;
	struct index_draft draft = { .header = {
					     .machine = table->arch->elf_machine,
					     .elf_flags = table->arch->elf_flags,
					     .word_size = table->arch->word_size,
					     .big_endian = code->big_endian,
					     .base = table->code.base,
					     .span = table->code.end - table->code.base,
					     .code_end =
						     (uint32_t)(table->code.end - table->code.base),
				     } };
	draft.source_size = code->image_size;
	draft_functions(&draft, code->symbols, code->maps, code->map_count);
	draft_locations(&draft, code->maps, code->map_count);
	draft_rules(&draft, table);
	// The code itself is in the snapshot, where there is any to be had.
	draft_returns(&draft, NULL, &(call_list){ 0 });
	draft_landmarks(&draft, &(landmark_list){ 0 });
	draft_arguments(&draft, &(span_list){ 0 });
	draft_strings(&draft, 1);
	bool ok = draft_assemble(&draft, out, &(struct error){ 0 });
	draft_deinit(&draft);
	return ok;
}
