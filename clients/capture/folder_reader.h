// Lists a folder without opendir, which allocates. A reader borrows its descriptor, moves its
// offset, and belongs to one thread.
#pragma once

#include "base/bytes.h"

#include <sys/syscall.h>
#include <unistd.h>

struct folder_reader {
	int fd;
	size_t size, next;
	uint8_t records[2 * KIB] __attribute__((aligned(8)));
};

static inline void folder_reader_init(struct folder_reader *reader, int fd)
{
	*reader = (struct folder_reader){ .fd = fd };
	lseek(fd, 0, SEEK_SET);
}

// The next name, which lasts until the next call, or NULL.
static inline const char *folder_reader_next(struct folder_reader *reader)
{
	enum {
		LENGTH_AT = 16, // in a struct linux_dirent64
		NAME_AT = 19
	};
	if (reader->next == reader->size) {
		long size = syscall(SYS_getdents64, reader->fd, reader->records,
				    sizeof reader->records);
		if (size <= 0)
			return NULL;
		reader->size = (size_t)size;
		reader->next = 0;
	}
	const uint8_t *record = reader->records + reader->next;
	uint16_t length;
	memcpy(&length, record + LENGTH_AT, sizeof length);
	reader->next += length;
	return (const char *)record + NAME_AT;
}
