#include "unwind/symbols/dwarf_names.h"

#include "unwind/include/engine.h"
#include "unwind/symbols/demangle.h"

#define MAX_ORIGIN_HOPS 8
#define MAX_SCOPE_DEPTH 32

// An entry, and all that it inherits from those that it completes.
struct declaration {
	const struct dwarf_unit *unit;
	uint64_t offset; // of the last in the chain, which is the one that sits in its scope
	enum die_role role;
	const char *name, *linkage_name;
	uint32_t line;
	bool is_named;	// even if the name is in a file that is missing
	bool is_broken; // the chain leads to something that is no entry
};

void namer_deinit(struct namer *namer)
{
	vector_each(scopes, &namer->scopes)
		vector_deinit(scopes);
	vector_deinit(&namer->scopes);
	interner_deinit(&namer->scanned);
}

// `unit` is where to look first.
static struct declaration declaration_at(const struct dwarf_unit *unit, struct die_place place)
{
	struct declaration found = { 0 };
	for (unsigned hops = 0; place.dwarf && hops < MAX_ORIGIN_HOPS; hops++) {
		uint64_t offset = place.offset;
		if (place.dwarf != unit->dwarf || offset < unit->first_die || offset >= unit->end)
			unit = dwarf_unit_at(place.dwarf, offset);
		struct die die;
		if (!unit || !die_read_at(unit, offset, &die)) {
			found.is_broken =
				offset != 0; // as a linker leaves one that it cannot resolve
			break;
		}
		found.unit = unit;
		found.offset = offset;
		found.role = die.abbrev->role;
		found.name = found.name ?: attribute_string(unit, die.attributes[AT_NAME]);
		found.linkage_name =
			found.linkage_name
				?: attribute_string(unit, die.attributes[AT_LINKAGE_NAME]);
		found.line = found.line ?: (uint32_t)die.attributes[AT_DECLARED_LINE].value;
		found.is_named |= die_has(&die, AT_NAME);
		place = attribute_reference(unit, die.attributes[AT_ORIGIN]);
	}
	return found;
}

static uint64_t enclosing_scope(struct namer *namer, const struct declaration *inner,
				struct arena *arena)
{
	if (inner->unit == namer->unit)
		return scope_around(namer->unit_scopes, inner->offset);
	uint32_t number = intern_u64(&namer->scanned, (uintptr_t)inner->unit);
	if (number == namer->scopes.count && vector_push(&namer->scopes, (scope_list){ 0 }))
		dwarf_tree_scan(inner->unit, vector_last(&namer->scopes), NULL, NULL);
	if (namer->scanned.failed || namer->scopes.failed || namer->scopes.items[number].failed) {
		arena->failed = true;
		return 0;
	}
	return scope_around(&namer->scopes.items[number], inner->offset);
}

static const char *scope_name(const struct declaration *scope, const char *member)
{
	if (scope->name)
		return scope->name;
	if (scope->role == ROLE_NAMESPACE)
		return "(anonymous namespace)";
	return strncmp(member, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
}

static const char *qualified_name(struct namer *namer, struct declaration inner,
				  struct arena *arena)
{
	// Built backwards, from the name outwards.
	char text[UNSPOOL_MAX_NAME_SIZE];
	size_t free = sizeof text;
	const char *part = inner.name;
	unsigned depth = 0;
	for (; depth < MAX_SCOPE_DEPTH; depth++) {
		size_t size = strnlen(part, free);
		if (size + 2 > free)
			break;
		if (depth > 0)
			memcpy(text + (free -= 2), (char[]){ ':', ':' }, 2);
		memcpy(text + (free -= size), part, size);
		uint64_t scope = enclosing_scope(namer, &inner, arena);
		inner = declaration_at(
			namer->unit, (struct die_place){ scope ? inner.unit->dwarf : NULL, scope });
		if (!inner.unit || (inner.is_named && !inner.name))
			break;
		part = scope_name(&inner, part);
	}
	if (depth == 0)
		return part;
	struct bytes name = { (const uint8_t *)text + free, sizeof text - free };
	return dwarf_spend(namer->unit->dwarf, name.size) ? arena_string(arena, name) : NULL;
}

const char *namer_name(struct namer *namer, struct die_place place, struct source_map *map)
{
	struct declaration function = declaration_at(namer->unit, place);
	map->damaged |= function.is_broken;
	// In C a linkage name is an assembler label, such as glibc's __GI_raise for raise.
	if (function.linkage_name && (!function.name || can_demangle(function.linkage_name)))
		return function.linkage_name;
	return function.name ? qualified_name(namer, function, &map->arena) : NULL;
}

uint32_t declared_line(const struct dwarf_unit *unit, uint64_t offset)
{
	return declaration_at(unit, (struct die_place){ unit->dwarf, offset }).line;
}
