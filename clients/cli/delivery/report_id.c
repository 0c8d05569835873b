#include "clients/cli/delivery/report_id.h"

#include "base/cursor.h"
#include "clients/capture/format.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_STREAMS 64

// The file is not mapped, as its writer may be a stranger who cuts it short meanwhile.
static struct bytes read_at(int fd, uint32_t offset, uint8_t *room, size_t size)
{
	ssize_t done = pread(fd, room, size, offset);
	return (struct bytes){ room, done > 0 ? (size_t)done : 0 };
}

static bool spell_guid(struct cursor c, char text[UUID_TEXT_SIZE])
{
	uint32_t first = cursor_u32(&c);
	uint16_t second = cursor_u16(&c), third = cursor_u16(&c);
	c.big_endian = true; // the rest is bytes
	uint16_t fourth = cursor_u16(&c);
	uint64_t last = cursor_uint(&c, 6);
	snprintf(text, UUID_TEXT_SIZE, "%08x-%04x-%04x-%04x-%012jx", first, second, third, fourth,
		 (uintmax_t)last);
	return !c.failed && (first | second | third | fourth | last) != 0;
}

bool report_id_read(int fd, char text[UUID_TEXT_SIZE])
{
	uint8_t room[MAX_STREAMS * sizeof(struct md_stream)];
	struct bytes header = read_at(fd, 0, room, sizeof(struct md_header));
	bool big_endian = bytes_start_with(header, "PMDM");
	if (!big_endian && !bytes_start_with(header, "MDMP"))
		return false;
	struct cursor c = cursor_at(header, offsetof(struct md_header, stream_count), big_endian);
	size_t count = min_u64(cursor_u32(&c), MAX_STREAMS);
	struct bytes directory =
		read_at(fd, cursor_u32(&c), room, count * sizeof(struct md_stream));
	for (c = cursor_over(directory, big_endian); cursor_more(&c);) {
		uint32_t type = cursor_u32(&c), size = cursor_u32(&c), offset = cursor_u32(&c);
		if (type == MD_CRASHPAD_INFO && !c.failed) {
			struct bytes info = read_at(fd, offset, room, min_u64(size, sizeof room));
			return spell_guid(cursor_at(info,
						    offsetof(struct md_crashpad_info, report_id),
						    big_endian),
					  text);
		}
	}
	return false;
}
