#include "clients/cli/shelf.h"

#include "clients/cli/cache.h"
#include "clients/cli/file_note.h"
#include "clients/cli/local_package.h"
#include "clients/cli/paths.h"
#include "clients/cli/terminal.h"

#define MAX_BUNDLES 16384 // a process may have 65,530 mappings

void shelf_deinit(struct shelf *s)
{
	vector_each(bundle, &s->bundles)
		file_unmap(bundle);
	vector_each(list, &s->offerers)
		vector_deinit(list);
	vector_deinit(&s->given);
	vector_deinit(&s->bundles);
	vector_deinit(&s->at_path);
	vector_deinit(&s->offerers);
	interner_deinit(&s->paths);
	interner_deinit(&s->links);
	interner_deinit(&s->surveyed);
	arena_deinit(&s->arena);
}

static struct local_file *keep(struct shelf *s, const struct local_file *file)
{
	return arena_copy(&s->arena, file, sizeof *file);
}

static bool add_described(struct shelf *s, const struct local_file *file, struct error *err)
{
	struct local_file *kept = keep(s, file);
	return (kept && vector_push(&s->given, kept)) || error_no_memory(err);
}

static bool add_file(struct shelf *s, struct local_file *file, struct bytes contents,
		     const char *name, struct error *err)
{
	return unspool_describe(contents, name, &s->arena, &file->summary, err) &&
	       add_described(s, file, err);
}

static void add_member(struct shelf *s, const struct local_file *outer,
		       const struct local_package *package, const struct member *member)
{
	uint64_t place[] = { member->offset, member->size, member->is_converted };
	struct local_file file = {
		.path = member->path,
		.stamp = hash_bytes((struct bytes){ (const uint8_t *)place, sizeof place },
				    hash_bytes(bytes_of_string(member->path), outer->stamp)),
		.is_member = true,
		.member = bytes_clip(package->bundle, member->offset, member->size),
	};
	struct error err;
	if (member->failure)
		complain("%s: %s", member->path, member->reason);
	else if (!add_file(s, &file, file.member, member->name, &err))
		complain("%s: %s", member->path, err.message);
}

static bool add_package(struct shelf *s, const struct local_file *file, struct bytes contents,
			struct error *err)
{
	if (s->bundles.count == MAX_BUNDLES)
		return error_set(err, ERR_LIMIT, "only %d packages are read; name a smaller folder",
				 MAX_BUNDLES);
	if (!s->has_sought_converter)
		s->converter = find_converter(&s->arena);
	s->has_sought_converter = true;
	struct package_settings settings = { s->cache_folder, s->converter,
					     s->max_unpacked_size ?: DEFAULT_MAX_UNPACKED_SIZE };
	struct local_package package = { 0 };
	if (may_hold_symbols(contents) &&
	    !local_package_open(&package, file, contents, settings, &s->arena, err))
		return false;
	bool ok = package.members.count > 0 ||
		  error_set(err, ERR_WRONG_KIND, "this is %s with no symbol file in it",
			    unspool_file_type(contents).description);
	size_t held = s->given.count;
	vector_each(member, &package.members)
		add_member(s, file, &package, member);
	if (s->given.count > held) {
		vector_push(&s->bundles, package.bundle);
		package.bundle = (struct bytes){ 0 };
	}
	local_package_close(&package);
	return ok;
}

static bool add_found(struct shelf *s, struct local_file *file, struct error *err)
{
	if (file_note_recall(file, s->cache_folder, &s->arena))
		return add_described(s, file, err);
	struct bytes contents;
	bool ok = file_map(file->path, &contents, err) &&
		  (needs_unpacking(unspool_file_type(contents).kind)
			   ? add_package(s, file, contents, err)
			   : add_file(s, file, contents, file->path, err));
	file_unmap(&contents);
	return ok;
}

static bool take_in(void *context, const char *path, bool named)
{
	struct shelf *s = context;
	if (!named && is_cache_file(path))
		return true;
	size_t held = s->given.count;
	struct local_file file;
	struct error err;
	bool ok = local_file_find(&file, path, &s->arena, &err) && add_found(s, &file, &err);
	if (!ok && (named || err.code != ERR_WRONG_KIND))
		complain("%s: %s", path, err.message);
	return !named || s->given.count > held;
}

bool shelf_add(struct shelf *s, const char *path)
{
	return visit_files(path, take_in, s);
}

static struct local_file *look_at(struct shelf *s, const char *path)
{
	struct local_file file;
	struct bytes contents = { 0 };
	struct error err;
	bool ok = local_file_find(&file, path, &s->arena, &err) &&
		  (file_note_recall(&file, s->cache_folder, &s->arena) ||
		   (file_map(path, &contents, &err) &&
		    unspool_describe(contents, path, &s->arena, &file.summary, &err)));
	file_unmap(&contents);
	return ok ? keep(s, &file) : NULL;
}

struct local_file *shelf_file_at(struct shelf *s, const char *path)
{
	uint32_t number = intern(&s->paths, bytes_of_string(path));
	if (!s->paths.failed && number == s->at_path.count)
		vector_push(&s->at_path, look_at(s, path));
	return !s->paths.failed && number < s->at_path.count ? s->at_path.items[number] : NULL;
}

static file_list *offerers_of(struct shelf *s, const char *link)
{
	uint32_t number = intern(&s->links, bytes_of_string(link));
	if (number == s->offerers.count)
		vector_push(&s->offerers, (file_list){ 0 });
	return !s->links.failed && number < s->offerers.count ? &s->offerers.items[number] : NULL;
}

// One survey answers for every link of a kind; but each .sym says in its header which it may offer.
static void survey(struct shelf *s, const char *link)
{
	struct bytes id = bytes_of_string(link);
	struct bytes kind = bytes_start_with(id, "sym:") ? id : bytes_take_until(&id, ':');
	if (!intern_is_new(&s->surveyed, kind))
		return;
	vector_each(file, &s->given) {
		if (!local_file_may_offer(*file, link))
			continue;
		local_file_inspect(*file, s->cache_folder, &s->arena);
		struct symbol_links offers = (*file)->summary.offers;
		for (size_t i = 0; i < offers.count; i++) {
			file_list *offerers = offerers_of(s, offers.items[i].id);
			if (offerers)
				vector_push(offerers, *file);
		}
	}
}

file_list shelf_offerers(struct shelf *s, const char *link)
{
	survey(s, link);
	const file_list *offerers = offerers_of(s, link);
	return offerers ? *offerers : (file_list){ 0 };
}
