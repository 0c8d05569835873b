// `unspool symbols upload`: finds the symbol files, has them sent, and says what came of them.
//
// Packages are unpacked here and not by the server, so that only the symbol files in them leave the
// machine, and only those that the server lacks.
#include "base/file.h"
#include "base/text.h"
#include "clients/cli/members.h"
#include "clients/cli/paths.h"
#include "clients/cli/symbols/sender.h"
#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"
#include "packages/order.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct source {
	const char *path;
	bool is_named; // on the command line, and so not to be passed over
	bool is_stream;
};

struct batch {
	struct sender sender;
	const char *converter;
	const struct upload_options *options;
	const char *operand; // that is being searched
	VECTOR(struct source) companions, others;
};

static bool map_file(const char *path, struct bytes *file)
{
	struct error err;
	if (file_map(path, file, &err))
		return true;
	complain("%s: %s", path, err.message);
	return false;
}

// An object that is yet to be linked passes for a .dwo at a glance, and a build has thousands.
static bool is_worth_sending(struct bytes file)
{
	return unspool_file_type(file).kind == FILE_ELF_OBJECT ? may_be_companion(file)
							       : may_hold_symbols(file);
}

// A pattern may match any run of a path's parts, so that a folder's name stands for all in it.
static bool path_matches(const char *pattern, const char *path)
{
	for (const char *rest = path; rest; rest = *rest ? strchr(rest + 1, '/') : NULL)
		if (fnmatch(pattern, rest + (*rest == '/' && *pattern != '/'),
			    FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

// A pattern may start in the path of the folder that was named, but has to end beneath it.
static bool is_beneath(const char *pattern, const char *folder, const char *path)
{
	const char *inner = path + strnlen(path, strlen(folder));
	return path_matches(pattern, inner) ||
	       (path_matches(pattern, path) && !path_matches(pattern, folder));
}

static bool is_excluded(const struct batch *batch, const char *path)
{
	vector_each(typed, &batch->options->excluded) {
		char pattern[PATH_MAX];
		struct bytes text = bytes_without_suffix(bytes_of_string(*typed), "/");
		text = bytes_from(text, bytes_start_with(text, "./") ? strlen("./") : 0);
		snprintf(pattern, sizeof pattern, "%.*s", (int)text.size, text.data);
		if (is_beneath(pattern, batch->operand, path))
			return true;
	}
	// The programs that CMake and Meson build to try a compiler out.
	return is_beneath("CMakeFiles/[0-9]*.[0-9]*.[0-9]*", batch->operand, path) ||
	       is_beneath("meson-private", batch->operand, path);
}

static bool gather(void *context, const char *path, bool is_named)
{
	struct batch *batch = context;
	if (!is_named && is_excluded(batch, path))
		return true;
	struct stat status;
	struct bytes file = { 0 };
	bool is_input = is_named && strcmp(path, "-") == 0;
	struct source source = {
		.path = arena_printf(&batch->sender.remote->arena, "%s",
				     is_input ? "/dev/stdin" : path),
		.is_named = is_named,
		.is_stream = is_input || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)),
	};
	if (!upload_is_readable(source.path) || (!source.is_stream && !map_file(path, &file)))
		return false;
	show_progress("looking at %s", path);
	if (may_be_companion(file))
		vector_push(&batch->companions, source);
	else if (is_named || is_worth_sending(file))
		vector_push(&batch->others, source);
	file_unmap(&file);
	return true;
}

static bool send_members(struct sender *sender, member_list *members, struct bytes bundle)
{
	bool ok = true;
	put_companions_first(members, bundle);
	vector_each(member, members) {
		if (member->failure)
			complain("%s: %s", member->path, member->reason);
		ok &= !member->failure && !sender->remote->given_up &&
		      send_bytes(sender, member->path, member->name,
				 bytes_clip(bundle, member->offset, member->size));
	}
	return ok;
}

static bool send_package(struct batch *batch, const struct source *source, struct bytes file)
{
	struct error err;
	struct arena arena = { 0 };
	member_list members = { 0 };
	struct bytes bundle = { 0 };
	struct unpack_options options = {
		.bundle_fd = open_scratch(&err),
		.max_size = batch->options->max_size,
		.converter = batch->converter,
		.keep_foreign = true, // the server may have what this machine lacks
	};
	show_step(&batch->sender, "unpacking", source->path);
	bool ok = options.bundle_fd >= 0 &&
		  unpack_symbols(file, source->path, &options, &arena, &members, &err) &&
		  file_map_fd(options.bundle_fd, &bundle, &err);
	if (ok && members.count == 0 && source->is_named)
		ok = error_set(&err, ERR_WRONG_KIND, HOLDS_NO_SYMBOLS,
			       unspool_file_type(file).description);
	if (ok)
		ok = send_members(&batch->sender, &members, bundle);
	else
		complain("%s: %s", source->path, err.message);
	file_unmap(&bundle);
	if (options.bundle_fd >= 0)
		close(options.bundle_fd);
	vector_deinit(&members);
	arena_deinit(&arena);
	return ok;
}

static bool send_source(struct batch *batch, const struct source *source)
{
	struct sender *sender = &batch->sender;
	if (source->is_stream)
		return send_stream(sender, source->path);
	struct bytes file;
	if (!map_file(source->path, &file))
		return false;
	bool ok = needs_unpacking(unspool_file_type(file).kind)
			  ? send_package(batch, source, file)
			  : send_bytes(sender, source->path, text_base_name(source->path), file);
	file_unmap(&file);
	return ok;
}

static bool lacks(const json_t *file, const char *content)
{
	size_t i;
	const json_t *list = json_object_get(file, "lacks"), *lacked;
	json_array_foreach(list, i, lacked)
		if (strcmp(json_string_value(lacked) ?: "", content) == 0)
			return true;
	return !list; // a server that does not say cannot vouch for it
}

static bool meets(const json_t *file, const string_list *required)
{
	bool ok = true;
	vector_each(content, required) {
		if (!lacks(file, *content))
			continue;
		complain("%s: --require %s is not met, by this file or any other with its id",
			 member_text(file, "path") ?: "?", *content);
		ok = false;
	}
	return ok;
}

// A stripped binary lacks nothing once its debug file has followed it, so this comes last. It
// speaks once of each module.
static bool sum_up(struct sender *sender, const string_list *required)
{
	struct interner modules = { 0 };
	bool ok = true, has_module = false;
	size_t i;
	json_t *file;
	json_array_foreach(sender->files, i, file) {
		has_module |= !is_companion(file);
		if (i < sender->settled &&
		    (has_notes(file) || json_array_size(json_object_get(file, "lacks")) > 0))
			ok &= refresh_file(sender, file);
		if (sender->remote->json)
			print_json_line(file);
		const char *id = member_text(file, "debug_id") ?: member_text(file, "sha256") ?: "";
		if (!intern_is_new(&modules, bytes_of_string(id)))
			continue;
		if (has_notes(file) && !sender->remote->json) {
			print(STYLE_STRONG, "%s:", member_text(file, "path") ?: "?");
			end_line();
			print_notes(file);
		}
		ok &= meets(file, required);
	}
	interner_deinit(&modules);
	if (i == 0 || has_module || required->count == 0)
		return ok;
	complain("--require is not met: these files only serve a binary or a debug file, and there "
		 "is none");
	return false;
}

bool upload_symbols(struct remote *remote, char **operands, const struct upload_options *options)
{
	struct batch batch = {
		.sender = { .remote = remote, .label = options->label, .files = json_array() },
		.converter = find_converter(&remote->arena),
		.options = options,
	};
	struct sender *sender = &batch.sender;
	bool ok = true;
	for (char **operand = operands; *operand; operand++) {
		batch.operand = *operand;
		ok &= visit_files(*operand, gather, &batch);
	}

	size_t early = batch.companions.count;
	sender->total = early + batch.others.count;
	for (; sender->done < sender->total && !remote->given_up; sender->done++)
		ok &= send_source(&batch, sender->done < early
						  ? &batch.companions.items[sender->done]
						  : &batch.others.items[sender->done - early]);
	sender->done = sender->total - 1;
	if (ok && json_array_size(sender->files) == 0) {
		complain("found no binaries or debug files in %s%s", operands[0],
			 operands[1] ? " or the other folders" : "");
		ok = false;
	}
	ok &= sum_up(sender, &options->required) && !batch.companions.failed &&
	      !batch.others.failed;
	end_progress();

	json_decref(sender->files);
	interner_deinit(&sender->seen);
	vector_deinit(&batch.companions);
	vector_deinit(&batch.others);
	return ok;
}
