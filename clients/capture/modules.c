#include "clients/capture/modules.h"

#define DELETED_IMAGE_BUDGET (64 * MIB)

struct lister {
	struct module_list *list;
	const struct address_space *space;
	struct memory_list *memory;
	struct output *out;
};

size_t module_list_measure(const struct capture_process *process)
{
	return process->modules ? process->module_count : address_space_measure(process);
}

static bool is_needed_to_unwind(const struct elf_segment *segment)
{
	return segment->type == PT_DYNAMIC ||
	       (segment->type == PT_LOAD && !(segment->flags & PF_W));
}

// The process may hold the last copy of a deleted file, so its code and tables travel in the dump.
static void want_deleted_image(const struct lister *l)
{
	const struct image *image = &l->list->image;
	const struct elf_segment *end = image->segments + image->header.segment_count;
	uint64_t bytes = l->list->deleted_image_bytes, ranges = l->memory->wanted_count;
	for (const struct elf_segment *s = image->segments; s < end; s++) {
		bytes = add_saturating(bytes, is_needed_to_unwind(s) ? s->file_size : 0);
		ranges += is_needed_to_unwind(s);
	}
	if (bytes > DELETED_IMAGE_BUDGET || ranges > DELETED_IMAGE_RANGES)
		return;
	l->list->deleted_image_bytes = bytes;
	for (const struct elf_segment *s = image->segments; s < end; s++) {
		uint64_t start = image->bias + s->address;
		if (is_needed_to_unwind(s))
			memory_list_want(l->memory, (struct range){ start, start + s->file_size });
	}
}

static void keep_text(char *into, size_t size, struct bytes text)
{
	size = min_u64(size - 1, text.size);
	if (size > 0)
		memcpy(into, text.data, size);
	into[size] = '\0';
}

static struct md_module write_module(struct output *out, const struct capture_module *module)
{
	struct md_module record = {
		.base = module->start,
		.size = (uint32_t)min_u64(module->end - module->start, UINT32_MAX),
		.name = output_utf16(out, module->path),
	};
	if (module->id.size > 0) {
		uint32_t signature = MD_CODEVIEW_ELF;
		uint32_t start = output_record(out, &signature, MD_U32_SHAPE).offset;
		output_append(out, module->id.data, module->id.size);
		record.codeview = output_since(out, start);
	}
	return record;
}

// `has_image` says that the list's image is this module's.
static void add(const struct lister *l, const struct capture_module *module, bool has_image)
{
	struct module_list *list = l->list;
	bool is_main =
		range_holds((struct range){ module->start, module->end }, l->space->entry_point);
	size_t place = is_main ? 0 : list->count;
	memmove(&list->items[place + 1], &list->items[place],
		(list->count++ - place) * sizeof *list->items);
	list->items[place] = write_module(l->out, module);
	if (is_main && has_image)
		keep_text(list->version, sizeof list->version,
			  image_package_version(&list->image, l->space));
	if (has_image && list->image.deleted)
		want_deleted_image(l);
}

static void add_given(const struct lister *l, const struct capture_process *process)
{
	for (size_t i = 0; i < process->module_count; i++) {
		const struct capture_module *module = &process->modules[i];
		const struct mapping *first = mapping_at(l->space, module->start);
		add(l, module, first && image_read_headers(&l->list->image, l->space, first));
	}
}

static void add_mapped(const struct lister *l)
{
	struct image *image = &l->list->image;
	struct mapping taken = { 0 };
	for (size_t i = 0; i < l->space->mapping_count; i++) {
		// Under lld, each segment of a small file maps the page that holds the ELF header.
		const struct mapping *mapping = &l->space->mappings[i];
		if (mapping->inode == taken.inode && range_holds(taken.range, mapping->range.start))
			continue;
		if (!image_read(image, l->space, mapping))
			continue;
		taken = (struct mapping){ .range = image->range, .inode = mapping->inode };
		struct capture_module module = { image->range.start, image->range.end,
						 bytes_of_string(image->path),
						 image_identify(image, l->space) };
		add(l, &module, true);
	}
}

struct md_location module_list_write(struct module_list *list,
				     const struct capture_process *process,
				     const struct address_space *space, struct memory_list *memory,
				     struct output *out)
{
	struct lister l = { list, space, memory, out };
	if (process->modules)
		add_given(&l, process);
	else
		add_mapped(&l);
	return output_list(out, list->items, list->count, MD_MODULE_SHAPE);
}

const struct md_module *module_list_find(const struct module_list *list, uint64_t address)
{
	for (size_t i = list->count; i-- > 0;) // one may lie in a hole of an earlier one
		if (address - list->items[i].base < list->items[i].size)
			return &list->items[i];
	return NULL;
}
