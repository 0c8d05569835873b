#include "unwind/walk/binding.h"

#include "base/text.h"

#define MAX_QUERIES 4096
#define MAX_IMAGE_SIZE MIB
#define MAX_COMPARED_SEGMENTS 16
#define LARGEST_PAGE (64 * KIB)

// A snapshot may list a module's code and leave out the mapping that holds its start. Under lld
// even the code may be mapped from offset 0, and it shows only in that the module is then too
// short.
static uint64_t base_for(const struct module *module, const struct index *index)
{
	const struct mapping *first = module->mappings;
	if (!first ||
	    (first->file_offset == 0 && module->end - module->start >= index->header->code_end))
		return module->start;
	for (size_t i = 0; i < min_u64(index->segment_count, MAX_COMPARED_SEGMENTS); i++) {
		const struct index_segment *s = &index->segments[i];
		if (s->executable &&
		    first->file_offset >= (s->file_offset & ~(SMALLEST_PAGE - 1)) &&
		    first->file_offset < s->file_offset + s->file_size)
			return first->start + (s->file_offset - first->file_offset) - s->address;
	}
	return module->start;
}

// Snapshots seldom say how large a page was, but everything in them is aligned to one.
static uint64_t page_size_of(const struct module *module)
{
	uint64_t bits = module->start | module->end | LARGEST_PAGE;
	for (size_t i = 0; i < module->mapping_count; i++)
		bits |= module->mappings[i].start | module->mappings[i].end;
	return max_u64(bits & -bits, SMALLEST_PAGE);
}

static const struct mapping *mapping_at(const struct module *module, uint64_t address)
{
	for (size_t i = 0; i < module->mapping_count; i++)
		if (address >= module->mappings[i].start && address < module->mappings[i].end)
			return &module->mappings[i];
	return NULL;
}

static bool segments_fit(const struct module *module, const struct index *index, uint64_t base)
{
	bool code_is_mapped = false;
	for (size_t i = 0; i < min_u64(index->segment_count, MAX_COMPARED_SEGMENTS); i++) {
		const struct index_segment *s = &index->segments[i];
		uint64_t start = base + s->address;
		const struct mapping *mapping = s->file_size ? mapping_at(module, start) : NULL;
		if (!mapping)
			continue;
		if (mapping->file_offset + (start - mapping->start) != s->file_offset ||
		    (s->executable && !mapping_at(module, start + s->file_size - 1)))
			return false;
		code_is_mapped |= s->executable;
	}
	return code_is_mapped;
}

// Whether a file could have been loaded as this module, for want of an id to say that it was.
static bool layout_fits(const struct module *module, const struct index *index)
{
	const struct index_header *header = index->header;
	uint64_t base = base_for(module, index), page = page_size_of(module);
	uint64_t end = round_up(module->end - base, page), file_end = round_up(header->span, page);
	if ((header->is_fixed && base != header->base) ||
	    (module->entry && module->entry - base != header->entry))
		return false;
	if (module->mappings) // the kernel maps the vDSO's section headers too, hence the spare
			      // page
		return end <= file_end + page && segments_fit(module, index, base);
	// A core with no list of files shows only where the code ends.
	for (size_t i = 0; i < min_u64(index->segment_count, MAX_COMPARED_SEGMENTS); i++) {
		const struct index_segment *s = &index->segments[i];
		if (module->program_headers && s->executable &&
		    end == round_up(s->address + s->memory_size, page))
			return true;
	}
	return end == file_end;
}

static size_t ask(struct binder *b, const struct module *module, const char *key,
		  const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	if (!b->source.find)
		return 0;
	if (++b->queries > MAX_QUERIES) {
		warn(b->snapshot->warnings, "symbols were sought for the first %d modules only",
		     MAX_QUERIES);
		return 0;
	}
	struct symbol_query query = { key, module->identity.code_id, module->path };
	return min_u64(b->source.find(b->source.context, &query, candidates),
		       UNSPOOL_MAX_CANDIDATES);
}

static const struct index *find_by_id(struct binder *b, const struct module *module)
{
	const struct index *candidates[UNSPOOL_MAX_CANDIDATES];
	size_t count = ask(b, module, key_for_id(b->snapshot->arena, module->identity.debug_id),
			   candidates);
	for (size_t i = 0; i < count; i++) {
		const struct index *index = candidates[i];
		if (!arch_is_same_cpu(index->arch, b->snapshot->arch) ||
		    !identity_matches(module->identity, index->identity))
			continue;
		if (!index->identity.code_id &&
		    index->header->code_end - index->header->code_start > HASHED_TEXT_SIZE)
			warn(b->snapshot->warnings,
			     "%.255s has no build id, and was matched by its first 4 KiB of code, "
			     "which another build may share; link it with --build-id",
			     text_base_name(module->path));
		return index;
	}
	return NULL;
}

static const struct index *find_by_layout(struct binder *b, const struct module *module)
{
	struct snapshot *s = b->snapshot;
	const char *name = text_base_name(module->path);
	const char *key = module->program_headers
				  ? key_for_entry(s->arena, module->entry - module->program_headers)
				  : key_for_name(s->arena, name);
	const struct index *candidates[UNSPOOL_MAX_CANDIDATES], *found = NULL;
	size_t count = ask(b, module, key, candidates), fitting = 0;
	for (size_t i = count; i-- > 0;) {
		if (arch_is_same_cpu(candidates[i]->arch, s->arch) &&
		    layout_fits(module, candidates[i])) {
			found = candidates[i];
			fitting++;
		}
	}
	if (fitting > 0)
		warn(s->warnings,
		     "the snapshot has no id for %.255s, so it was matched by %s and layout%s",
		     name, module->program_headers ? "entry point" : "name",
		     fitting > 1 ? ", which fit more than one build" : "");
	else if (count > 0 && !module->program_headers)
		warn(s->warnings,
		     "a file named %.255s was not used, as it does not fit what the process had "
		     "mapped",
		     name);
	return found;
}

// An image that is mapped as one whole file, as the vDSO is, is its own symbol file.
static const struct index *find_in_memory(struct binder *b, const struct module *module)
{
	uint64_t size = module->end - module->start;
	struct bytes image = memory_at(&b->snapshot->memory, module->start);
	if (size > MAX_IMAGE_SIZE || image.size < size || !bytes_start_with(image, ELFMAG))
		return NULL;
	// Its section headers lie beyond what it says to load.
	const struct index *index =
		image_cache_index(b->images, bytes_clip(image, 0, size + LARGEST_PAGE));
	bool usable = index && arch_is_same_cpu(index->arch, b->snapshot->arch) &&
		      index->segment_count == 1 && index->segments->file_offset == 0;
	return usable ? index : NULL;
}

static void bind(struct binder *b, struct module *module)
{
	module->looked_up = true;
	module->index =
		module->identity.debug_id ? find_by_id(b, module) : find_by_layout(b, module);
	if (module->index) {
		const char *warning;
		for (size_t i = 0;
		     i < MAX_WARNINGS && (warning = unspool_index_warning(module->index, i)); i++)
			warn(b->snapshot->warnings, "%.255s: %s", text_base_name(module->path),
			     warning);
	} else {
		module->index = find_in_memory(b, module);
	}
	if (module->index)
		module->base = base_for(module, module->index);
}

struct module *bound_module_at(struct binder *b, uint64_t address)
{
	if (b->recent && address >= b->recent->start && address < b->recent->end)
		return b->recent;
	struct module *module = snapshot_module_at(b->snapshot, address);
	if (module && !module->looked_up)
		bind(b, module);
	b->recent = module ?: b->recent;
	return module;
}
