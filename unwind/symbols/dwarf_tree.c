#include "unwind/symbols/dwarf_tree.h"

#define MAX_NESTING 1024

// An entry whose children are being read.
struct level {
	uint32_t scope; // the innermost so far: its index plus one
	uint32_t context;
};

bool dwarf_tree_scan(const struct dwarf_unit *unit, scope_list *scopes, code_visitor *visit,
		     void *visitor)
{
	struct level levels[MAX_NESTING];
	levels[0] = (struct level){ .context = CONTEXT_DEAD };
	size_t depth = 0;
	struct cursor c = die_cursor(unit, unit->first_die);
	while (cursor_more(&c)) {
		uint64_t offset = c.pos;
		struct level level = levels[depth];
		const struct abbrev *abbrev = die_begin(unit, &c);
		if (!abbrev) {
			if (depth > 0 && levels[--depth].scope != level.scope)
				scopes->items[level.scope - 1].end = c.pos;
			continue;
		}

		enum die_role role = abbrev->role;
		bool is_code = role == ROLE_FUNCTION ||
			       (role == ROLE_INLINED_CALL && level.context != CONTEXT_DEAD);
		if (visit && is_code && abbrev->has_code) {
			struct die die;
			die_read(unit, &c, abbrev, &die);
			level.context = c.failed ? CONTEXT_DEAD
						 : visit(visitor, &die, offset, level.context);
		} else {
			die_skip(unit, &c, abbrev);
			if (role == ROLE_FUNCTION)
				level.context = CONTEXT_DEAD;
		}

		if (!abbrev->has_children)
			continue;
		if (++depth == MAX_NESTING)
			return false;
		if ((role == ROLE_NAMESPACE || role == ROLE_TYPE || role == ROLE_FUNCTION) &&
		    vector_push(scopes, (struct scope){ offset, unit->end, level.scope }))
			level.scope = (uint32_t)scopes->count;
		levels[depth] = level;
	}
	return !c.failed;
}

uint64_t scope_around(const scope_list *scopes, uint64_t offset)
{
	size_t before = 0; // how many start before the entry
	for (size_t after = scopes->count; before < after;) {
		size_t middle = before + (after - before) / 2;
		if (scopes->items[middle].start < offset)
			before = middle + 1;
		else
			after = middle;
	}
	// The last of those either holds the entry, or ended inside the scope that does.
	while (before > 0 && scopes->items[before - 1].end <= offset)
		before = scopes->items[before - 1].parent;
	return before > 0 ? scopes->items[before - 1].start : 0;
}
