// A cache entry is the bundle, the list of its members, and a trailer. It is named after the
// package's path, so that each new build takes the place of the last.
#include "clients/cli/local_package.h"

#include "base/cursor.h"
#include "base/interner.h"
#include "base/text.h"
#include "clients/cli/cache.h"
#include "clients/cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

#define SLOW_TO_UNPACK (16 * MIB)

struct trailer {
	uint64_t list_offset;
	uint64_t checksum; // of the list, the package's stamp and the version of this program
	// What may mend a failure, by changing.
	uint64_t max_size, converter_stamp;
};

struct unpacking {
	struct local_package *package;
	const struct local_file *file;
	const char *full_path;
	struct unpack_options options;
	uint64_t converter_stamp;
	struct arena *arena;
};

// The last part is left alone, as a link's own name may be the one that matters.
static const char *full_path(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char folder[PATH_MAX];
	if (!realpath(arena_printf(arena, "%.*s.", (int)(name - path), path), folder))
		return path;
	return arena_printf(arena, "%s/%s", folder[1] ? folder : "", name);
}

static uint64_t checksum(const struct unpacking *u, struct bytes list)
{
	uint64_t seed = u->file->stamp + UNSPOOL_INDEX_VERSION;
	return hash_bytes(list, hash_bytes(bytes_of_string(UNSPOOL_VERSION), seed));
}

static void write_member(struct buffer *out, const struct member *member)
{
	buffer_printf(out, "%s%c%s%c%s%c", member->path, 0, member->name, 0, member->reason ?: "",
		      0);
	buffer_uleb(out, member->offset);
	buffer_uleb(out, member->size);
	buffer_byte(out, member->is_converted);
	buffer_byte(out, (uint8_t)member->failure);
}

static struct member read_member(struct cursor *c, struct arena *arena)
{
	struct member member;
	member.path = arena_string(arena, bytes_of_string(cursor_string(c)));
	member.name = arena_string(arena, bytes_of_string(cursor_string(c)));
	member.reason = arena_string(arena, bytes_of_string(cursor_string(c)));
	member.offset = cursor_uleb(c);
	member.size = cursor_uleb(c);
	member.is_converted = cursor_u8(c);
	member.failure = cursor_u8(c);
	return member;
}

static bool read_list(const struct unpacking *u)
{
	struct bytes entry = u->package->bundle;
	struct trailer trailer;
	if (entry.size < sizeof trailer)
		return false;
	entry.size -= sizeof trailer;
	memcpy(&trailer, entry.data + entry.size, sizeof trailer);
	struct bytes list = bytes_from(entry, trailer.list_offset);
	if (trailer.checksum != checksum(u, list))
		return false;
	bool may_do_better =
		trailer.max_size != u->options.max_size ||
		(u->options.converter && trailer.converter_stamp != u->converter_stamp);
	for (struct cursor c = cursor_over(list, false); cursor_more(&c);) {
		struct member member = read_member(&c, u->arena);
		if ((member.failure && may_do_better) || !vector_push(&u->package->members, member))
			return false;
	}
	return true;
}

static bool append_list(const struct unpacking *u, struct error *err)
{
	struct buffer list = { 0 };
	vector_each(member, &u->package->members)
		write_member(&list, member);
	off_t end = lseek(u->options.bundle_fd, 0, SEEK_END);
	struct trailer trailer = { (uint64_t)end, checksum(u, buffer_bytes(&list)),
				   u->options.max_size, u->converter_stamp };
	buffer_append(&list, &trailer, sizeof trailer);
	bool ok = list.failed ? error_no_memory(err)
			      : file_write_all(u->options.bundle_fd, buffer_bytes(&list)) ||
					error_from_errno(err, "cannot write what was unpacked");
	buffer_deinit(&list);
	return ok;
}

// A refusal is remembered too, as it may have taken long to reach the limit.
static bool list_refusal(const struct unpacking *u, struct error *err)
{
	struct member refusal = { .path = u->full_path,
				  .name = text_base_name(u->full_path),
				  .failure = err->code,
				  .reason = arena_string(u->arena, bytes_of_string(err->message)) };
	u->package->members.count = 0;
	return err->code == ERR_LIMIT && ftruncate(u->options.bundle_fd, 0) == 0 &&
	       vector_push(&u->package->members, refusal);
}

static bool unpack_into(struct unpacking *u, int fd, struct bytes contents, struct error *err)
{
	if (contents.size > SLOW_TO_UNPACK && isatty(STDERR_FILENO))
		complain("unpacking %s, this once", u->file->path);
	u->options.bundle_fd = fd;
	return (unpack_symbols(contents, u->full_path, &u->options, u->arena, &u->package->members,
			       err) ||
		list_refusal(u, err)) &&
	       append_list(u, err) && file_map_fd(fd, &u->package->bundle, err);
}

static bool unpack_anew(struct unpacking *u, const char *entry, struct bytes contents,
			struct error *err)
{
	struct file_draft draft;
	if (cache_draft_open(&draft, entry, err)) {
		bool ok = unpack_into(u, draft.fd, contents, err);
		file_draft_finish(&draft, ok);
		return ok;
	}
	FILE *temporary = tmpfile();
	if (!temporary)
		return error_from_errno(err,
					"there is nowhere to unpack it; give --cache a folder");
	bool ok = unpack_into(u, fileno(temporary), contents, err);
	fclose(temporary);
	return ok;
}

bool local_package_open(struct local_package *package, const struct local_file *file,
			struct bytes contents, struct package_settings settings,
			struct arena *arena, struct error *err)
{
	struct unpacking u = {
		.package = package,
		.file = file,
		.full_path = full_path(arena, file->path),
		.options = { .max_size = settings.max_size, .converter = settings.converter },
		.arena = arena,
	};
	struct local_file converter;
	if (settings.converter && local_file_find(&converter, settings.converter, arena, err))
		u.converter_stamp = converter.stamp;
	const char *entry = cache_path(arena, settings.cache_folder, CACHE_UNPACKED,
				       hash_bytes(bytes_of_string(u.full_path), 0));
	*package = (struct local_package){ 0 };
	if (entry && file_map(entry, &package->bundle, err) && read_list(&u))
		return true;
	local_package_close(package);
	if (unpack_anew(&u, entry, contents, err))
		return true;
	local_package_close(package);
	return false;
}

void local_package_close(struct local_package *package)
{
	vector_deinit(&package->members);
	file_unmap(&package->bundle);
}
