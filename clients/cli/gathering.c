#include "clients/cli/gathering.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define DEBUG_SUFFIX ".debug"

PRINTF_LIKE(2, 3) static struct local_file *file_at(struct shelf *shelf, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, format);
	int size = vsnprintf(path, sizeof path, format, args);
	va_end(args);
	return size < (int)sizeof path ? shelf_file_at(shelf, path) : NULL;
}

struct local_file *machine_debug_file(struct shelf *shelf, const char *build_id)
{
	if (!build_id || strlen(build_id) <= 2 || build_id[strspn(build_id, "0123456789abcdef")])
		return NULL;
	return file_at(shelf, DEBUG_FOLDER "/.build-id/%.2s/%s" DEBUG_SUFFIX, build_id,
		       build_id + 2);
}

static void take(struct gathering *g, struct local_file *file)
{
	if (!intern_u64_is_new(&g->stamps, file->stamp))
		return;
	local_file_inspect(file, g->shelf->cache_folder, &g->shelf->arena);
	vector_push(&g->files, file);
}

static bool take_relative(struct gathering *g, struct local_file *file)
{
	const char *family = g->files.items[0]->summary.family;
	if (!file || !family || !file->summary.family || strcmp(family, file->summary.family) != 0)
		return false;
	take(g, file);
	return true;
}

static bool take_offerer(struct gathering *g, struct local_file *file, const char *link)
{
	if (!file || !local_file_may_offer(file, link))
		return false;
	local_file_inspect(file, g->shelf->cache_folder, &g->shelf->arena);
	if (!local_file_offers(file, link))
		return false;
	take(g, file);
	return true;
}

// Where a file really lies, without its name. A member of a package lies nowhere, and the paths
// that it names are never followed.
static bool find_folder(const struct local_file *file, char folder[PATH_MAX])
{
	if (file->is_member || !realpath(file->path, folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return true;
}

// With no `link`, the debug file is known by its build id.
static void seek_debug_file(struct gathering *g, const struct local_file *binary, const char *name,
			    const char *link)
{
	static const char *const places[] = { "%s/%s", "%s/.debug/%s", DEBUG_FOLDER "%s/%s" };
	char folder[PATH_MAX];
	if (!name || !find_folder(binary, folder))
		return;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		struct local_file *file = file_at(g->shelf, places[i], folder, name);
		if (!file || file->stamp == binary->stamp) // the two may have one name
			continue;
		if (link ? take_offerer(g, file, link) : take_relative(g, file))
			return;
	}
}

static void follow_debug_link(struct gathering *g, const struct local_file *binary)
{
	if (binary->summary.form == FORM_ELF && binary->summary.code_id)
		seek_debug_file(g, binary, binary->debug_link, NULL);
}

static bool has_dwarf(const struct gathering *g)
{
	vector_each(file, &g->files)
		if ((*file)->summary.form == FORM_ELF && (*file)->summary.has_lines)
			return true;
	return false;
}

static void take_family(struct gathering *g, struct local_file *root, struct local_file *binary)
{
	take(g, root);
	if (g->files.failed)
		return;
	take_relative(g, binary);
	take_relative(g, machine_debug_file(g->shelf, root->summary.code_id));
	vector_each(file, &g->shelf->given)
		take_relative(g, *file);
	size_t count = has_dwarf(g) ? 0 : g->files.count;
	for (size_t i = 0; i < count; i++)
		follow_debug_link(g, g->files.items[i]);
}

// A .dwp is named after the binary, and its debug file may be too.
static void seek_dwps(struct gathering *g)
{
	g->has_sought_dwps = true;
	vector_each(file, &g->files) {
		char real[PATH_MAX];
		if ((*file)->is_member || (*file)->summary.form != FORM_ELF ||
		    !realpath((*file)->path, real))
			continue;
		int stem = (int)bytes_without_suffix(bytes_of_string(real), DEBUG_SUFFIX).size;
		struct local_file *dwp = file_at(g->shelf, "%s.dwp", (*file)->path)
						 ?: file_at(g->shelf, "%.*s.dwp", stem, real);
		if (dwp)
			vector_push(&g->dwps, dwp);
	}
}

static bool take_any_offerer(struct gathering *g, file_list files, const char *link)
{
	bool found = false;
	vector_each(file, &files)
		found |= take_offerer(g, *file, link);
	return found;
}

// Where it lay when the binary was built, or else beside that.
static void seek_companion(struct gathering *g, const char *folder, struct symbol_link link)
{
	struct local_file *named = *link.path == '/'
					   ? file_at(g->shelf, "%s", link.path)
					   : file_at(g->shelf, "%s/%s", folder, link.path);
	if (!take_offerer(g, named, link.id))
		take_offerer(g, file_at(g->shelf, "%s/%s", folder, text_base_name(link.path)),
			     link.id);
}

// Returns false for a companion that has to be sought by its path.
static bool take_need(struct gathering *g, const struct local_file *file, struct symbol_link link)
{
	struct bytes id = bytes_of_string(link.id);
	file_list given = shelf_offerers(g->shelf, link.id);
	if (given.count > 0)
		return !intern_is_new(&g->links, id) || take_any_offerer(g, given, link.id);
	if (bytes_start_with(id, "dwz:"))
		return take_offerer(g, machine_debug_file(g->shelf, link.id + strlen("dwz:")),
				    link.id);
	if (bytes_start_with(id, "crc:"))
		seek_debug_file(g, file, link.path, link.id);
	return !bytes_start_with(id, "dwo:");
}

static void take_needs(struct gathering *g, const struct local_file *file)
{
	VECTOR(struct symbol_link) unmet = { 0 };
	for (size_t i = 0; i < file->summary.needs.count; i++)
		if (!take_need(g, file, file->summary.needs.items[i]))
			vector_push(&unmet, file->summary.needs.items[i]);
	if (unmet.count == 0)
		return;
	char folder[PATH_MAX];
	bool has_folder = find_folder(file, folder);
	if (!g->has_sought_dwps)
		seek_dwps(g);
	vector_each(link, &unmet)
		if (!take_any_offerer(g, g->dwps, link->id) && has_folder && link->path)
			seek_companion(g, folder, *link);
	vector_deinit(&unmet);
}

bool gather(struct gathering *g, struct shelf *shelf, struct local_file *root,
	    struct local_file *binary)
{
	*g = (struct gathering){ .shelf = shelf };
	take_family(g, root, binary);
	for (size_t i = 0; i < g->files.count; i++) // which grows meanwhile
		take_needs(g, g->files.items[i]);
	return !g->files.failed && !g->stamps.failed && !g->links.failed;
}

void gathering_deinit(struct gathering *g)
{
	vector_deinit(&g->files);
	vector_deinit(&g->dwps);
	interner_deinit(&g->stamps);
	interner_deinit(&g->links);
}
