#include "store/blobs/inventory.h"

#include "base/file.h"
#include "store/blobs/s3/bucket.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const kinds[] = { "crashes", "symbols", "staged" };

static bool is_plain_name(struct bytes name)
{
	return name.size > 0 && strspn((const char *)name.data, "0123456789abcdef-") == name.size;
}

// Whether it has the form of a key. One from a damaged catalog might lead anywhere.
static bool blob_key_is_sound(const char *key)
{
	struct bytes rest = bytes_of_string(key), kind = bytes_take_until(&rest, '/');
	bool has_kind = false;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		has_kind |= bytes_equal(kind, bytes_of_string(kinds[i]));
	return has_kind && strlen(key) < sizeof(struct blob_key) &&
	       is_plain_name(bytes_take_until(&rest, '/')) &&
	       is_plain_name(bytes_without_suffix(rest, PACKED_SUFFIX));
}

// The next name in a listing, as a path from the data folder. Returns false at the end, when errno
// is 0 unless the listing failed.
static bool next_entry(DIR *listing, const char *parent, struct blob_key *path)
{
	for (const struct dirent *entry; (errno = 0, entry = readdir(listing));)
		if (is_plain_name(bytes_of_string(entry->d_name)) &&
		    snprintf(path->text, sizeof path->text, "%s/%s", parent, entry->d_name) <
			    (int)sizeof path->text)
			return true;
	return false;
}

static bool list_folder(const struct folder *folder, const char *name, key_list *entries,
			struct error *err)
{
	struct path path = folder_path(folder, name);
	DIR *listing = opendir(path.text);
	if (!listing)
		return errno == ENOENT || errno == ENOTDIR ||
		       error_from_errno(err, "cannot read %s", path.text);
	for (struct blob_key entry; next_entry(listing, name, &entry);)
		vector_push(entries, entry);
	bool ok = errno == 0 || error_from_errno(err, "cannot read %s", path.text);
	closedir(listing);
	return ok && (!entries->failed || error_no_memory(err));
}

bool blobs_list_files(const struct folder *folder, key_list *files, struct error *err)
{
	key_list shelves = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < COUNT_OF(kinds); i++)
		ok = list_folder(folder, kinds[i], &shelves, err);
	vector_each(shelf, &shelves)
		ok = ok && list_folder(folder, shelf->text, files, err);
	vector_deinit(&shelves);
	return ok;
}

static bool note_object(void *objects, const char *name, uint64_t size, struct error *err)
{
	(void)size;
	return !blob_key_is_sound(name) || vector_push((key_list *)objects, blob_key_from(name)) ||
	       error_no_memory(err);
}

bool blobs_list_objects(struct bucket *bucket, key_list *objects, struct error *err)
{
	return bucket_list(bucket, "", note_object, objects, err);
}

bool blob_lies_in(const struct folder *folder, const char *key, uint64_t size)
{
	struct stat file;
	return blob_key_is_sound(key) && fstatat(folder->fd, key, &file, 0) == 0 &&
	       S_ISREG(file.st_mode) && (uint64_t)file.st_size == size;
}

static bool check_size(int fd, const char *key, uint64_t size, struct error *err)
{
	struct stat file;
	if (fstat(fd, &file) != 0)
		return error_from_errno(err, "cannot read %s", key);
	if (!S_ISREG(file.st_mode))
		return error_set(err, ERR_MALFORMED, "%s is not a file", key);
	return (uint64_t)file.st_size == size ||
	       error_set(err, ERR_MALFORMED, "%s has %" PRIu64 " bytes, not %" PRIu64, key,
			 (uint64_t)file.st_size, size);
}

bool blob_open_in(const struct folder *folder, const char *key, uint64_t size, int *fd,
		  struct error *err)
{
	*fd = -1;
	if (!blob_key_is_sound(key))
		return error_set(err, ERR_NOT_FOUND, "the catalog has a damaged name for it");
	*fd = openat(folder->fd, key, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (*fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return error_set(err, ERR_NOT_FOUND, "%s is missing", key);
	if (*fd < 0)
		return error_from_errno(err, "cannot open %s/%s", folder->path, key);
	if (check_size(*fd, key, size, err))
		return true;
	close(*fd);
	*fd = -1;
	return false;
}

static bool pour(int fd, int copy, struct hasher *hasher, struct error *err)
{
	uint8_t room[128 * KIB];
	for (ssize_t size; (size = read(fd, room, sizeof room)) != 0;) {
		if (size < 0) {
			bool is_the_disk = errno == EIO;
			error_from_errno(err, "it cannot be read");
			err->code = is_the_disk ? ERR_MALFORMED : ERR_IO;
			return false;
		}
		struct bytes piece = { room, (size_t)size };
		hasher_add(hasher, piece);
		if (copy >= 0 && !file_write_all(copy, piece))
			return error_from_errno(err, "it cannot be written");
	}
	return true;
}

bool blob_read_through(int fd, int copy, struct digest *sha256, struct error *err)
{
	struct hasher hasher = { 0 };
	bool ok = pour(fd, copy, &hasher, err) && hasher_finish(&hasher, sha256, err);
	hasher_deinit(&hasher);
	return ok;
}
