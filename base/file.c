#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool file_status(int fd, struct stat *status)
{
#if FILE_STATUS_TAKES_NO_PATH
	return syscall(SYS_fstat, fd, status) == 0;
#else
	return fstat(fd, status) == 0;
#endif
}

bool file_map_fd(int fd, struct bytes *contents, struct error *err)
{
	*contents = (struct bytes){ 0 };
	struct stat status;
	if (!file_status(fd, &status))
		return error_from_errno(err, "cannot read the file");
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_WRONG_KIND, "this is a %s, not a file",
				 S_ISDIR(status.st_mode) ? "folder" : "device");
	if (status.st_size == 0)
		return true;
	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return error_from_errno(err, "cannot map the file");
	*contents = (struct bytes){ data, (size_t)status.st_size };
	return true;
}

static bool copy_to_end(int from, int to)
{
	uint8_t chunk[64 * KIB];
	for (;;) {
		ssize_t size = read(from, chunk, sizeof chunk);
		if (size == 0)
			return true;
		if (size < 0 ? errno != EINTR
			     : !file_write_all(to, (struct bytes){ chunk, (size_t)size }))
			return false;
	}
}

static bool map_stream(int stream, struct bytes *contents, struct error *err)
{
	int copy = memfd_create("stream", MFD_CLOEXEC);
	if (copy < 0)
		return error_from_errno(err, "cannot buffer the input");
	bool ok = copy_to_end(stream, copy) ? file_map_fd(copy, contents, err)
					    : error_from_errno(err, "cannot read the input");
	close(copy);
	return ok;
}

bool file_map(const char *path, struct bytes *contents, struct error *err)
{
	*contents = (struct bytes){ 0 };
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO)
					: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_from_errno(err, "cannot open the file");
	struct stat status;
	bool stream =
		fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
	bool ok = stream ? map_stream(fd, contents, err) : file_map_fd(fd, contents, err);
	close(fd);
	return ok;
}

void file_unmap(struct bytes *contents)
{
	if (contents->data)
		munmap((void *)contents->data, contents->size);
	*contents = (struct bytes){ 0 };
}

bool file_write_all(int fd, struct bytes data)
{
	while (data.size > 0) {
		ssize_t written = write(fd, data.data, data.size);
		if (written >= 0)
			data = bytes_from(data, (size_t)written);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool file_make_folders(const char *path, struct error *err)
{
	char prefix[PATH_MAX];
	if (snprintf(prefix, sizeof prefix, "%s/", path) >= (int)sizeof prefix)
		return error_set(err, ERR_INVALID, "the folder's path is too long");
	for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
			return error_from_errno(err, "cannot create %s", prefix);
		*slash = '/';
	}
	return true;
}

bool file_draft_open(struct file_draft *draft, const char *path)
{
	const char *name = text_base_name(path); // cut short, as it may have no room for a suffix
	draft->path = path;
	if (snprintf(draft->aside, sizeof draft->aside, "%.*s.%.64s.XXXXXX", (int)(name - path),
		     path, name) >= (int)sizeof draft->aside) {
		errno = ENAMETOOLONG;
		return false;
	}
	draft->fd = mkostemp(draft->aside, O_CLOEXEC);
	return draft->fd >= 0;
}

bool file_draft_finish(struct file_draft *draft, bool is_whole)
{
	// Some file systems report a failed write only on closing.
	if (close(draft->fd) == 0 && is_whole && rename(draft->aside, draft->path) == 0)
		return true;
	int cause = errno;
	unlink(draft->aside);
	errno = cause;
	return false;
}
