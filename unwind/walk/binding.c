#include "unwind/walk/binding.h"

#include "base/text.h"
#include "unwind/walk/memory_image.h"
#include "unwind/walk/placement.h"

#define MAX_QUERIES 4096
#define MAX_IMAGES 128
#define MAX_IMAGE_BYTES (256 * MIB)

static struct symbol_query query_for(const struct module *module, const char *key)
{
	return (struct symbol_query){ key, module->identity.code_id, module->path };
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
	struct symbol_query query = query_for(module, key);
	return min_u64(b->source.find(b->source.context, &query, candidates),
		       UNSPOOL_MAX_CANDIDATES);
}

static const struct index *find_by_id(struct binder *b, const struct module *module)
{
	const struct index *candidates[UNSPOOL_MAX_CANDIDATES];
	size_t count = ask(b, module, key_for_id(b->snapshot->arena, module->identity.debug_id),
			   candidates);
	const struct index *found = NULL;
	// An index with the whole build id includes any Breakpad file that has only its start.
	for (size_t i = 0; i < count; i++)
		if ((b->snapshot->cpu_is_unstated ||
		     index_suits(candidates[i], b->snapshot->arch)) &&
		    identity_matches(module->identity, candidates[i]->identity) &&
		    (!found || (candidates[i]->identity.code_id && !found->identity.code_id)))
			found = candidates[i];
	if (found && !found->identity.code_id && found->segment_count > 0 &&
	    found->header->code_end - found->header->code_start > HASHED_TEXT_SIZE)
		warn(b->snapshot->warnings,
		     "%.255s has no build id, and was matched by its first 4 KiB of code, which "
		     "another build may share; link it with --build-id",
		     text_base_name(module->path));
	return found;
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
		    layout_fits(s, module, candidates[i])) {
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

static const struct index *find_in_memory(struct binder *b, struct module *module)
{
	const struct snapshot *s = b->snapshot;
	if (b->image_count == MAX_IMAGES)
		return NULL;
	// Memory ranges and segments may share bytes, so the work is tied to the snapshot's size.
	uint64_t budget = min_u64(2 * (uint64_t)s->size, MAX_IMAGE_BYTES);
	uint64_t allowance = budget - b->image_bytes;
	struct buffer file = { 0 };
	enum image_kind kind = image_from_memory(&s->memory, module, &allowance, &file);
	b->image_bytes = budget - allowance;
	b->image_count += kind != IMAGE_NONE;
	const struct index *index = kind == IMAGE_NONE ? NULL : image_cache_index(b->images, &file);
	buffer_deinit(&file);
	if (!index || !arch_is_same_cpu(index->arch, s->arch))
		return NULL;
	module->is_rebuilt = kind == IMAGE_REBUILT;
	return index;
}

static const struct index *find_file(struct binder *b, const struct module *module)
{
	const struct index *index =
		module->identity.debug_id ? find_by_id(b, module) : find_by_layout(b, module);
	const char *warning;
	for (size_t i = 0; index && i < MAX_WARNINGS && (warning = unspool_index_warning(index, i));
	     i++)
		warn(b->snapshot->warnings, "%.255s: %s", text_base_name(module->path), warning);
	return index;
}

static const char *index_text(struct binder *b, const struct index *index, uint32_t number)
{
	struct bytes text = index_string(index, number);
	return text.size
		       ? arena_string(b->snapshot->arena, utf8_prefix(text, UNSPOOL_MAX_NAME_SIZE))
		       : NULL;
}

// Every library of an archive has the archive's path, unless the client spelled out the member.
static void name_by_soname(struct binder *b, struct module *module, struct placement at)
{
	const char *path = module->path;
	bool is_member = at.archive_offset != 0 ||
			 bytes_without_suffix(bytes_of_string(path), ".apk").size < strlen(path);
	if (*path && (!is_member || strstr(path, "!/")))
		return;
	const char *soname = index_text(b, module->index, module->index->header->soname);
	if (soname)
		module->path =
			*path ? arena_printf(b->snapshot->arena, "%s!/%s", path, soname) : soname;
}

static void bind(struct binder *b, struct module *module)
{
	module->looked_up = true;
	struct placement at = { module->start,
				module->mappings ? module->mappings->file_offset : 0 };
	struct snapshot *s = b->snapshot;
	struct warnings own = { .arena = s->arena }, *everyones = s->warnings;
	s->warnings = &own;
	module->index = find_file(b, module);
	s->warnings = everyones;
	module->warnings = own.count ? arena_copy(s->arena, &own, sizeof own) : NULL;
	if (module->index)
		at = placement_of(module, module->index);
	else if (!(module->index = find_in_memory(b, module)))
		return;
	module->base = at.base;
	name_by_soname(b, module, at);
	uint64_t end = add_saturating(at.base, module->index->header->span);
	if (module->end_is_a_guess && !module->index->header->lacks_layout)
		module->end = min_u64(module->end, round_up(end, SMALLEST_PAGE));
}

static void name_loader(struct binder *b, struct module *loader)
{
	struct module *program = b->main;
	if (!program || program == loader)
		return;
	if (!program->looked_up)
		bind(b, program);
	if (program->index)
		loader->path = index_text(b, program->index, program->index->header->interpreter)
				       ?: loader->path;
	b->main = NULL; // a process has one loader
}

// The commonest mistake is to upload one build and ship another.
static void look_for_namesake(struct binder *b, struct module *module, const char *path,
			      bool with_lines)
{
	struct snapshot *s = b->snapshot;
	const char *name = text_base_name(path);
	struct identity own = module->identity;
	if (!*name || ++b->namesake_queries > MAX_QUERIES)
		return;
	struct symbol_query query = query_for(module, key_for_id(s->arena, own.debug_id));
	struct namesake other = b->source.namesake(b->source.context, &query, name, with_lines);
	if (!other.debug_id ||
	    identity_matches(own, (struct identity){ other.code_id, other.debug_id }))
		return;
	bool by_build_id = s->system == SYSTEM_LINUX && own.code_id && other.code_id;
	module->other_build =
		arena_printf(s->arena, "%.256s", by_build_id ? other.code_id : other.debug_id);
	warn(s->warnings,
	     "the %s %.255s was not used, as it is of another build: its id is %s, and "
	     "the one that crashed has %.256s",
	     with_lines ? "debug information for" : "file named", name, module->other_build,
	     by_build_id ? own.code_id : own.debug_id);
}

void module_gains_frames(struct binder *b, struct module *module)
{
	module->has_frames = true;
	bool has_file = module->index && !module->is_rebuilt;
	if (b->source.namesake && module->identity.debug_id &&
	    !(has_file && unspool_index_contents(module->index).has_lines)) {
		look_for_namesake(b, module, module->path, has_file);
		if (!module->other_build && module->debug_file)
			look_for_namesake(b, module, module->debug_file, has_file);
	}
	for (size_t i = 0; module->warnings && i < module->warnings->count; i++)
		warn(b->snapshot->warnings, "%s", module->warnings->items[i]);
}

// Asking costs a search of the modules' data, which most snapshots never give cause for.
static struct module *generated_module_at(struct binder *b, uint64_t address)
{
	return snapshot_may_be_executable(b->snapshot, address) ? jit_module_at(&b->jit, address)
								: NULL;
}

// A JIT may map its code from a file, such as a memfd, so as to have a second view that it can
// write.
static bool is_surely_a_binary(const struct module *module)
{
	return module->index || module->identity.debug_id || module->has_header;
}

static struct module *binary_at(void *binder, uint64_t address)
{
	struct binder *b = binder;
	struct module *module = snapshot_module_at(b->snapshot, address);
	if (module && !module->looked_up) {
		if (module->lacks_name)
			name_loader(b, module);
		bind(b, module);
	}
	return module && address < module->end ? module : NULL;
}

struct module *bound_module_at(struct binder *b, uint64_t address)
{
	if (b->recent && address >= b->recent->start && address < b->recent->end)
		return b->recent;
	struct module *module = binary_at(b, address);
	if (!module || !is_surely_a_binary(module))
		return generated_module_at(b, address) ?: module;
	if (!module->has_guests)
		b->recent = module;
	return module;
}

// Or it may write its code into a static array.
struct module *running_module_at(struct binder *b, uint64_t address)
{
	struct module *module = bound_module_at(b, address);
	bool is_past_code = module && module->index && !module->is_generated &&
			    address - module->base >= module->index->header->code_end;
	return is_past_code ? generated_module_at(b, address) ?: module : module;
}

void binder_init(struct binder *b, struct snapshot *snapshot, const struct crash_input *input,
		 struct image_cache *images)
{
	*b = (struct binder){ snapshot, input->symbols, images,
			      .jit = { snapshot, input, binary_at, .context = b } };
	vector_each(module, &snapshot->modules)
		if (module->is_main)
			b->main = module;
}

void binder_deinit(struct binder *b)
{
	jit_deinit(&b->jit);
}
