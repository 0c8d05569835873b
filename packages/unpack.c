// Each layer of a package is a stream that reads from the one around it, so only symbol files are
// written. The exceptions are what cannot be streamed: a zip, 7z or foreign file inside another.
//
// Functions here return false only when unpacking has to stop. Damage is listed, and is no failure.
#include "packages/unpack.h"

#include "base/decompress.h"
#include "base/text.h"
#include "packages/bundle.h"
#include "packages/converter.h"
#include "packages/reader.h"

#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>

// An archive in a package may take four: compression, the package, compression again, and a tar.
#define MAX_LAYERS (4 * MAX_UNPACK_DEPTH + 2)
#define MAX_ENTRY_PATH 512
#define MAX_PATH (4 * MAX_ENTRY_PATH + PATH_MAX)

struct unpacker {
	const struct unpack_options *options;
	struct arena *arena;
	member_list *members;
	struct error *err;
	struct bundle bundle;
	size_t entry_count;
	// The limit holds for each layer apart, or a file in a .tar.gz would count twice.
	uint64_t layer_sizes[MAX_LAYERS + 1];
	bool damage_is_listed; // so the layers around it, which fail in turn, say nothing
};

// A file at any depth.
struct item {
	struct stream *contents;
	struct bytes whole; // if all of it is at hand
	const char *path, *name;
	unsigned layer, depth;
	bool is_converted;
};

// A stream that is counted against its layer's limit.
struct meter {
	struct stream output;
	struct stream *input;
	struct unpacker *unpacker;
	unsigned layer;
	uint64_t prepaid;
};

static bool take(struct unpacker *u, const struct item *item);

static bool too_large(const struct unpacker *u, struct error *err)
{
	return error_set(err, ERR_LIMIT,
			 "it unpacks to more than %" PRIu64 " bytes; send less at once, or raise "
			 "--max-symbol-size",
			 u->options->max_size);
}

static bool charge(struct unpacker *u, unsigned layer, uint64_t size, struct error *err)
{
	u->layer_sizes[layer] = add_saturating(u->layer_sizes[layer], size);
	return u->layer_sizes[layer] <= u->options->max_size || too_large(u, err);
}

static struct bytes produce_metered(struct stream *output)
{
	struct meter *meter = (struct meter *)output;
	struct bytes piece = stream_next(meter->input);
	uint64_t paid = min_u64(piece.size, meter->prepaid);
	meter->prepaid -= paid;
	if (piece.size == 0)
		output->failure = meter->input->failure;
	else if (!charge(meter->unpacker, meter->layer, piece.size - paid, &output->failure))
		piece.size = 0;
	return piece;
}

// What comes out of `outer`, under the same name.
static struct item item_within(struct unpacker *u, const struct item *outer,
			       struct stream *contents, struct meter *meter)
{
	*meter = (struct meter){ .output.produce = produce_metered,
				 .input = contents,
				 .unpacker = u,
				 .layer = outer->layer + 1 };
	return (struct item){ .contents = &meter->output,
			      .path = outer->path,
			      .name = outer->name,
			      .layer = meter->layer,
			      .depth = outer->depth };
}

static bool list(struct unpacker *u, const struct item *item, struct member member)
{
	member.path = arena_string(u->arena, bytes_of_string(item->path));
	member.name = arena_string(u->arena, bytes_of_string(item->name));
	member.is_converted = item->is_converted;
	return (vector_push(u->members, member) && !u->arena->failed) || error_no_memory(u->err);
}

static bool list_failure(struct unpacker *u, const struct item *item, const struct error *failure)
{
	if (failure->code == ERR_LIMIT || failure->code == ERR_NO_MEMORY ||
	    failure->code == ERR_IO) {
		*u->err = *failure;
		return false;
	}
	const char *reason = arena_string(u->arena, bytes_of_string(failure->message));
	return list(u, item, (struct member){ .failure = failure->code, .reason = reason });
}

// Lists the damage, if there was any, that ended the reading of an item.
static bool settle(struct unpacker *u, const struct item *item, const struct error *damage)
{
	bool is_echo = u->damage_is_listed &&
		       (damage->code == ERR_TRUNCATED || damage->code == ERR_MALFORMED);
	if (damage->code == ERR_NONE || is_echo)
		return true;
	u->damage_is_listed = true;
	return list_failure(u, item, damage);
}

static bool spool(struct unpacker *u, const struct item *item, struct parcel *parcel)
{
	if (!bundle_append(&u->bundle, item->contents, parcel, u->err))
		return false;
	if (u->bundle.size <= u->options->max_size)
		return true;
	return bundle_drop(&u->bundle, parcel, u->err) && too_large(u, u->err);
}

static bool can_be_described(struct bytes file, const char *name, struct error *err)
{
	struct arena scratch = { 0 };
	bool ok = unspool_describe(file, name, &scratch, &(struct object_summary){ 0 }, err);
	arena_deinit(&scratch);
	return ok;
}

static bool keep(struct unpacker *u, const struct item *item)
{
	struct parcel parcel;
	if (!spool(u, item, &parcel))
		return false;
	if (stream_failed(item->contents))
		return bundle_drop(&u->bundle, &parcel, u->err) &&
		       settle(u, item, &item->contents->failure);
	struct error refusal;
	if (unspool_file_type(parcel.contents).kind == FILE_FOREIGN ||
	    can_be_described(parcel.contents, item->name, &refusal)) {
		bundle_keep(&parcel);
		return list(
			u, item,
			(struct member){ .offset = parcel.offset, .size = parcel.contents.size });
	}
	bool is_other_file = refusal.code == ERR_WRONG_KIND && !item->is_converted;
	return bundle_drop(&u->bundle, &parcel, u->err) &&
	       (is_other_file || list_failure(u, item, &refusal));
}

// Calls `use` on the item, with all of it at hand; or as much as there is, if it is damaged.
static bool with_whole(struct unpacker *u, const struct item *item,
		       bool (*use)(struct unpacker *u, const struct item *item))
{
	if (item->whole.size > 0)
		return use(u, item);
	struct parcel parcel;
	if (!spool(u, item, &parcel))
		return false;
	struct item copy = *item;
	copy.whole = parcel.contents;
	bool ok = settle(u, item, &item->contents->failure) && use(u, &copy);
	return bundle_drop(&u->bundle, &parcel, ok ? u->err : &(struct error){ 0 }) && ok;
}

// Foreign files

static bool convert_slice(struct unpacker *u, const struct item *item, struct bytes slice)
{
	// Slices may overlap, so each counts as if it had been unpacked.
	if (!charge(u, item->layer + 1, slice.size, u->err))
		return false;
	struct stream *output = converter_open(u->options, slice, item->name, u->err);
	if (!output)
		return false;
	struct meter meter;
	struct item converted = item_within(u, item, output, &meter);
	converted.is_converted = true;
	meter.prepaid = slice.size;
	u->damage_is_listed = false;
	bool ok = keep(u, &converted);
	converter_close(output);
	return ok;
}

static bool convert(struct unpacker *u, const struct item *item)
{
	if (stream_failed(item->contents))
		return true;
	struct bytes slices[MAX_SLICES];
	size_t count;
	struct error damage;
	bool ok = foreign_slices(item->whole, slices, &count, &damage) ||
		  list_failure(u, item, &damage);
	if (ok && count > 0 && !u->options->converter) {
		const char *path = item->layer == 0 ? item->path : item->name;
		return list(
			u, item,
			(struct member){ .failure = ERR_WRONG_KIND,
					 .reason = converter_advice(u->arena, item->whole, path) });
	}
	for (size_t i = 0; i < count && ok; i++)
		ok = convert_slice(u, item, slices[i]);
	return ok;
}

// Compression

static bool take_decompressed(struct unpacker *u, const struct item *item, struct stream *output)
{
	static const char *const suffixes[] = { ".gz",	 ".zst", ".zstd", ".xz",
						".lzma", ".bz2", ".lz4" };
	struct bytes whole_name = bytes_of_string(item->name), stem = whole_name;
	for (size_t i = 0; i < COUNT_OF(suffixes) && stem.size == whole_name.size; i++)
		stem = bytes_without_suffix(whole_name, suffixes[i]);
	char name[NAME_MAX + 1];
	snprintf(name, sizeof name, "%.*s", (int)stem.size, item->name);

	struct meter meter;
	struct item inner = item_within(u, item, output, &meter);
	inner.name = *name ? name : item->name;
	return take(u, &inner);
}

// libarchive does not check gzip's checksum, and the commonest kinds should not have to load it.
static bool open_gzip_or_zstd(struct unpacker *u, const struct item *item)
{
	struct stream *output = decompressor_open(item->contents);
	if (!output)
		return error_no_memory(u->err);
	bool ok = take_decompressed(u, item, output);
	decompressor_close(output);
	return ok;
}

static bool open_wrapper(struct unpacker *u, const struct item *item, enum container container)
{
	struct reader *reader = reader_open(container, item->contents, item->whole, u->err);
	if (!reader)
		return false;
	struct reader_entry entry;
	struct error damage = { 0 };
	bool ok = reader_next(reader, &entry, &damage) == READER_ENTRY
			  ? take_decompressed(u, item, entry.contents)
			  : settle(u, item, &damage);
	reader_close(reader);
	return ok;
}

// Archives

// Without a leading "./" or "/". Of a long path, the end says the most.
static const char *tidy_path(const char *path)
{
	size_t size = strlen(path);
	if (size > MAX_ENTRY_PATH)
		path += size - MAX_ENTRY_PATH;
	while (*path == '/' || strncmp(path, "./", 2) == 0)
		path++;
	return path;
}

// To its users, a Debian package and the tar archives in it are one.
static bool is_debian_part(const char *path)
{
	return bytes_start_with(bytes_of_string(path), "data.tar") ||
	       bytes_start_with(bytes_of_string(path), "control.tar");
}

static bool take_entry(struct unpacker *u, const struct item *archive,
		       const struct reader_entry *entry, bool is_debian)
{
	if (++u->entry_count > MAX_UNPACKED_ENTRIES)
		return error_set(u->err, ERR_LIMIT,
				 "it has more than %d entries; pack the symbol files on their own",
				 MAX_UNPACKED_ENTRIES);
	// A size that is claimed is paid at once: it stops a bomb unread, and covers the skipping.
	struct meter meter;
	struct item item = item_within(u, archive, entry->contents, &meter);
	meter.prepaid = entry->has_size ? entry->size : 0;
	if (!charge(u, item.layer, meter.prepaid, u->err))
		return false;

	char path[MAX_PATH];
	const char *inner_path = tidy_path(entry->path);
	if (!is_debian || !is_debian_part(inner_path)) {
		snprintf(path, sizeof path, "%s!/%s", archive->path, inner_path);
		item.path = path;
		item.name = *text_base_name(inner_path) ? text_base_name(inner_path) : "unnamed";
		item.depth++;
	}
	u->damage_is_listed = false;
	bool is_litter = bytes_start_with(bytes_of_string(item.name), "._"); // macOS's attributes
	if (entry->is_encrypted)
		return !entry->is_file || is_litter ||
		       list(u, &item,
			    (struct member){
				    .failure = ERR_UNSUPPORTED,
				    .reason =
					    "this is encrypted; pack it again with no password" });
	if (entry->is_file && !take(u, &item))
		return false;
	if (entry->has_size)
		return true;
	stream_drain(item.contents); // or libarchive would, uncounted
	return settle(u, &item, &item.contents->failure);
}

static bool take_entries(struct unpacker *u, const struct item *item, struct reader *reader,
			 bool is_debian)
{
	for (;;) {
		struct reader_entry entry;
		struct error damage;
		switch (reader_next(reader, &entry, &damage)) {
		case READER_ENTRY:
			is_debian |= strcmp(tidy_path(entry.path), "debian-binary") == 0;
			if (!take_entry(u, item, &entry, is_debian))
				return false;
			break;
		case READER_SKIPPED:
			if (!settle(u, item, &damage))
				return false;
			break;
		case READER_FAILED:
			return settle(u, item, &damage);
		case READER_END:
			stream_drain(item->contents); // to reach the checksum of its compression
			return item->whole.size > 0 || settle(u, item, &item->contents->failure);
		}
	}
}

static bool open_archive(struct unpacker *u, const struct item *item)
{
	enum container container =
		container_of(item->whole.size > 0 ? item->whole : stream_peek(item->contents));
	struct reader *reader = reader_open(container, item->contents, item->whole, u->err);
	if (!reader)
		return false;
	bool ok = take_entries(u, item, reader, container == CONTAINER_DEB);
	reader_close(reader);
	return ok;
}

static bool open_container(struct unpacker *u, const struct item *item, struct bytes head)
{
	enum container container = container_of(head);
	bool is_archive = container_has_members(container);
	if (item->layer + 1 >= MAX_LAYERS || (is_archive && item->depth >= MAX_UNPACK_DEPTH))
		return error_set(u->err, ERR_LIMIT,
				 "it is nested more than %d deep, at %s; unpack it first",
				 is_archive ? MAX_UNPACK_DEPTH : MAX_LAYERS - 1, item->name);
	if (container_needs_seeking(container))
		return with_whole(u, item, open_archive);
	if (is_archive)
		return open_archive(u, item);
	return is_compressed(head) ? open_gzip_or_zstd(u, item) : open_wrapper(u, item, container);
}

static bool is_symbol_file(enum file_kind kind)
{
	return kind == FILE_ELF || kind == FILE_ELF_OBJECT || kind == FILE_BREAKPAD;
}

static bool take(struct unpacker *u, const struct item *item)
{
	struct bytes head = stream_peek(item->contents);
	enum file_kind kind = unspool_file_type(head).kind;
	bool keeps_foreign = u->options->keep_foreign && !u->options->converter;
	if (is_symbol_file(kind) || (kind == FILE_FOREIGN && keeps_foreign))
		return keep(u, item);
	if (kind == FILE_FOREIGN)
		return with_whole(u, item, convert);
	if (needs_unpacking(kind))
		return open_container(u, item, head);
	return settle(u, item, &item->contents->failure);
}

static bool is_worth_taking(struct bytes head)
{
	enum file_kind kind = unspool_file_type(head).kind;
	return is_symbol_file(kind) || needs_unpacking(kind);
}

bool may_hold_symbols(struct bytes file)
{
	if (!is_compressed(file))
		return is_worth_taking(file);
	struct stream input = stream_over(file), *output = decompressor_open(&input);
	if (!output)
		return true;
	// If not even its start can be read, there is no telling.
	struct bytes head = stream_peek(output);
	bool may = is_worth_taking(head) || (head.size < STREAM_HEAD_SIZE && stream_failed(output));
	decompressor_close(output);
	return may;
}

// libarchive gives only the names that the thread's character set can hold.
static locale_t utf8_locale(void)
{
	return newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

void unpack_preload(void)
{
	static locale_t volatile held; // libc reads a locale's files again once nobody holds it
	held = held ?: utf8_locale();
	reader_preload();
}

bool unpack_symbols(struct bytes file, const char *name, const struct unpack_options *options,
		    struct arena *arena, member_list *members, struct error *err)
{
	struct unpacker u = { .options = options,
			      .arena = arena,
			      .members = members,
			      .err = err,
			      .bundle.fd = options->bundle_fd };
	struct stream contents = stream_over(file);
	struct item item = {
		.contents = &contents, .whole = file, .path = name, .name = text_base_name(name)
	};
	locale_t utf8 = utf8_locale();
	locale_t previous = uselocale(utf8);
	bool ok = take(&u, &item);
	uselocale(previous);
	if (utf8)
		freelocale(utf8);
	return ok;
}
