#include "unwind/tables/go_rules.h"

static unsigned flags_of(const struct go_table *go, const struct go_function *function)
{
	const char *name = string_table_at(go->names, function->name) ?: "";
	// Go's signal handler makes it look as if the interrupted code had called one of these.
	if (strcmp(name, "runtime.sigpanic") == 0 || strcmp(name, "runtime.asyncPreempt") == 0)
		return RULE_INJECTED;
	if (strcmp(name, "runtime.mcall") == 0) // it starts the scheduler's stack afresh
		return RULE_OUTERMOST;
	// Go's own tracebacks end at the handler, but the kernel's frame leads on.
	return function->is_outermost && strcmp(name, "runtime.sigtramp") != 0 ? RULE_OUTERMOST : 0;
}

// To inject a call, it first pushes the link register, in the smallest frame that Go has.
static int64_t injected_frame_size(const struct arch *arch)
{
	return arch->elf_machine == EM_PPC64	 ? 32
	       : arch->elf_machine == EM_AARCH64 ? 16
						 : arch->word_size;
}

static struct draft_recipe at_cfa(int64_t offset)
{
	return (struct draft_recipe){ .kind = RECIPE_AT_CFA, .offset = offset };
}

// The return address was pushed by the call, or is stored at the very bottom of the frame.
static struct draft_rule rule_for(const struct arch *arch, int64_t frame_size, unsigned flags)
{
	struct draft_rule rule = {
		.source = SOURCE_GO,
		.flags = flags | RULE_PARTIAL,
		.return_register = arch->pc,
		.cfa = { RECIPE_REGISTER, arch->sp, .offset = frame_size + arch->cfa_above_sp },
	};
	if (arch->link == NO_REGISTER) {
		rule.cfa.offset += arch->word_size;
		draft_describe(&rule, arch->pc, at_cfa(-(int64_t)arch->word_size));
		return rule;
	}
	if (flags & RULE_INJECTED) {
		rule.cfa.offset += injected_frame_size(arch);
		draft_describe(&rule, arch->link, at_cfa(frame_size - rule.cfa.offset));
	} else {
		rule.return_register = arch->link;
	}
	struct draft_recipe in_link = { .kind = RECIPE_REGISTER, .base = arch->link };
	if (frame_size > 0 || (flags & RULE_INJECTED))
		draft_describe(&rule, rule.return_register,
			       frame_size > 0 ? at_cfa(-rule.cfa.offset) : in_link);
	return rule;
}

static bool add_rows(struct rule_table *table, const struct go_function *function, unsigned flags,
		     const go_run_list *frame_sizes)
{
	rule_table_begin_function(table, function->end - function->start, false);
	uint64_t start = function->start;
	vector_each(run, frame_sizes) {
		struct draft_rule rule = rule_for(table->arch, run->value, flags);
		uint64_t end = function->start + run->end;
		if (run->value >= 0 && !rule_table_add(table, start, end, &rule))
			return false;
		start = end;
	}
	return true;
}

void go_rules_compile(struct rule_table *table, const struct go_table *go)
{
	int64_t budget = (int64_t)(GO_BUDGET_PER_BYTE * go->size);
	go_run_list frame_sizes = { 0 };
	bool is_damaged = false;
	for (uint64_t i = 0; i < go->function_count && budget > 0; i++) {
		struct go_function function;
		if (!go_function_read(go, i, &function) ||
		    !go_runs_read(go, function.frame_sizes,
				  (uint32_t)(function.end - function.start), &budget,
				  &frame_sizes)) {
			is_damaged = true;
			continue;
		}
		if (!add_rows(table, &function, flags_of(go, &function), &frame_sizes))
			break;
	}
	if (is_damaged)
		warn(table->warnings, ".gopclntab is damaged, and was read in part");
	table->rows.failed |= frame_sizes.failed;
	vector_deinit(&frame_sizes);
}
