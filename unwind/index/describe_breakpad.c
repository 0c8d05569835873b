#include "unwind/breakpad/sym_reader.h"
#include "unwind/index/describe.h"

bool describe_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		       struct error *err)
{
	struct sym_file sym;
	if (!sym_file_open(&sym, file, arena, err))
		return false;
	*summary = (struct object_summary){
		.form = FORM_BREAKPAD,
		.code_id = sym.identity.code_id,
		.debug_id = sym.identity.debug_id,
		.arch = sym.arch ? sym.arch->name : "unknown",
	};
	if (sym.has_whole_build_id)
		summary->family = arena_printf(arena, "code:%s", summary->code_id);
	else if (summary->debug_id)
		summary->family = arena_printf(arena, "debug:%s", summary->debug_id);
	else
		return error_set(
			err, ERR_MALFORMED,
			"this Breakpad symbol file's id is all zeros, so no crash can be "
			"matched to it; link the module with an id, and run dump_syms again");
	if (*sym.debug_file)
		summary_add_key(summary, key_for_name(arena, sym.debug_file));
	if (*sym.code_file)
		summary_add_key(summary, key_for_name(arena, sym.code_file));
	return true;
}

bool inspect_breakpad(struct bytes file, struct arena *arena, struct object_summary *summary,
		      struct error *err)
{
	struct sym_file sym;
	if (!sym_file_open(&sym, file, arena, err))
		return false;
	unsigned seen =
		sym_survey(&sym, SYM_NAMES | SYM_LINE | SYM_INLINE | SYM_CFI_INIT | SYM_WIN);
	summary->has_unwind_tables = sym.arch && (seen & SYM_STACK);
	summary->has_names = seen & SYM_NAMES;
	summary->has_lines = seen & SYM_LINE;
	summary->has_inlines = seen & SYM_INLINE;
	return true;
}
