#include "unwind/walk/placement.h"

#define MAX_COMPARED_SEGMENTS 16
#define LARGEST_PAGE (64 * KIB)

// What speaks for a placement. One edge in common may be chance, and counts for less than the
// plain reading of the file offsets; two count for more.
enum {
	CODE_IS_MAPPED = 8,
	NOTHING_LIES_BEYOND = 4,
	IS_IN_NO_ARCHIVE = 3,
	EDGES_MEET = 2,
};

#define each_compared_segment(s, index)                                                        \
	for (const struct index_segment *(s) = (index)->segments;                              \
	     (s) &&                                                                            \
	     (s) < (index)->segments + min_u64((index)->segment_count, MAX_COMPARED_SEGMENTS); \
	     (s)++)

// Snapshots seldom say how large a page was, but everything in them is aligned to one.
static uint64_t largest_page_of(const struct module *module)
{
	uint64_t bits = module->start | module->end | LARGEST_PAGE;
	for (size_t i = 0; i < module->mapping_count; i++)
		bits |= module->mappings[i].start | module->mappings[i].end;
	return max_u64(bits & -bits, SMALLEST_PAGE);
}

static int address_against_mapping(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;
	return (address >= mapping->end) - (address < mapping->start);
}

static const struct mapping *mapping_at(const struct module *module, uint64_t address)
{
	return bsearch(&address, module->mappings, module->mapping_count, sizeof *module->mappings,
		       address_against_mapping);
}

static bool has_offset_of(const struct mapping *mapping, const struct index_segment *s,
			  struct placement at)
{
	return mapping->file_offset + (at.base + s->address - mapping->start) ==
	       at.archive_offset + s->file_offset;
}

static unsigned merit_of(const struct module *module, const struct index *index,
			 struct placement at, uint64_t page)
{
	unsigned merit = at.archive_offset == 0 ? IS_IN_NO_ARCHIVE : 0;
	if (module->end - at.base <= round_up(index->header->span, page))
		merit += NOTHING_LIES_BEYOND;
	each_compared_segment(s, index) {
		uint64_t start = at.base + s->address, end = start + s->file_size;
		const struct mapping *first = mapping_at(module, start),
				     *last = mapping_at(module, end - 1);
		if (first && first->start == (start & -page) && has_offset_of(first, s, at))
			merit += EDGES_MEET;
		if (last && (last->end == round_up(end, page) ||
			     last->end == round_up(start + s->memory_size, page)))
			merit += EDGES_MEET;
		if (first && last && s->executable)
			merit += CODE_IS_MAPPED;
	}
	return merit;
}

// Mappings without an id may be a neighbour's, in an archive.
static const struct mapping *surest_mapping(const struct module *module)
{
	for (size_t i = 0; i < module->mapping_count; i++)
		if (module->mappings[i].identity.debug_id)
			return &module->mappings[i];
	return module->mappings;
}

// A mapping is part of some segment, at the file offset that it states; or, in an archive, the
// start of some segment at any offset. The offsets alone cannot tell which: lld maps several
// segments from one page.
static struct placement likeliest(const struct module *module, const struct index *index)
{
	const struct mapping *anchor = surest_mapping(module);
	struct placement best = { .base = module->start };
	unsigned best_merit = 0;
	for (uint64_t page = SMALLEST_PAGE, largest = largest_page_of(module); page <= largest;
	     page *= 4) {
		each_compared_segment(s, index) {
			uint64_t first_page = s->file_offset & -page;
			if (anchor->file_offset < first_page)
				continue;
			bool is_within = anchor->file_offset < s->file_offset + s->file_size;
			uint64_t readings[] = { is_within ? anchor->file_offset : first_page,
						first_page };
			for (size_t i = 0; i < COUNT_OF(readings); i++) {
				struct placement at = {
					anchor->start + (s->file_offset - readings[i]) - s->address,
					anchor->file_offset - readings[i],
				};
				unsigned merit = merit_of(module, index, at, page);
				if (merit > best_merit) {
					best = at;
					best_merit = merit;
				}
			}
		}
	}
	return best;
}

struct placement placement_of(const struct module *module, const struct index *index)
{
	const struct mapping *first = module->mappings;
	if (!first)
		return (struct placement){ .base = module->start };
	// A snapshot may list a module's code and leave out the mapping that holds its start.
	bool is_long_enough = module->end - module->start >= index->header->code_end;
	bool is_one_entry = module->mapping_count == 1 && first->file_offset == 0;
	if ((is_long_enough || index->header->lacks_layout) && (module->has_header || is_one_entry))
		return (struct placement){ module->start, first->file_offset };
	if (index->segment_count > 0)
		return likeliest(module, index);
	// A debug file knows no file offsets.
	uint64_t skipped = is_long_enough ? 0 : index->header->code_start & -SMALLEST_PAGE;
	return (struct placement){ .base = module->start - skipped };
}

static bool segments_fit(const struct module *module, const struct index *index,
			 struct placement at)
{
	bool code_is_mapped = false;
	each_compared_segment(s, index) {
		uint64_t start = at.base + s->address;
		const struct mapping *mapping = s->file_size ? mapping_at(module, start) : NULL;
		if (!mapping)
			continue;
		if (!has_offset_of(mapping, s, at) ||
		    (s->executable && !mapping_at(module, start + s->file_size - 1)))
			return false;
		code_is_mapped |= s->executable;
	}
	return code_is_mapped;
}

// A core with no list of files still shows where code ends, unless it left that out altogether.
static bool code_fits(const struct snapshot *snapshot, const struct index *index, uint64_t base)
{
	uint64_t start = base + index->header->code_start, end = base + index->header->code_end;
	each_compared_segment(s, index) {
		if (s->executable) {
			end = base + s->address + s->memory_size;
			break;
		}
	}
	const struct address_range *code = snapshot_executable_at(snapshot, end - 1);
	if (!code)
		return !snapshot_is_executable(snapshot, start);
	uint64_t bits = code->start | code->end | LARGEST_PAGE;
	return code->end - end < (bits & -bits);
}

bool layout_fits(const struct snapshot *snapshot, const struct module *module,
		 const struct index *index)
{
	const struct index_header *header = index->header;
	struct placement at = placement_of(module, index);
	if (header->lacks_layout || (header->is_fixed && at.base != header->base) ||
	    (module->entry && module->entry - at.base != header->entry) ||
	    (module->dynamic && module->dynamic - at.base != header->dynamic))
		return false;
	if (module->is_unlisted && !module->has_header)
		return code_fits(snapshot, index, at.base);
	uint64_t page = largest_page_of(module);
	uint64_t end = round_up(module->end - at.base, page),
		 file_end = round_up(header->span, page);
	// One entry for a whole module says nothing of where in the file its segments lie.
	if (!module->mappings || (module->mapping_count == 1 && end == file_end &&
				  at.base == module->start && at.archive_offset == 0))
		return end == file_end;
	// A file that was mapped by its own name is in no archive.
	if (at.archive_offset != 0 && !strstr(module->path, "!/"))
		return false;
	// The kernel maps the vDSO's section headers too, hence the spare page.
	return end <= file_end + page && segments_fit(module, index, at);
}
