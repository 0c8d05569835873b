#include "base/container.h"

#include "base/cursor.h"

#include <ctype.h>

#define TAR_HEADER_SIZE 512
#define TAR_CHECKSUM_OFFSET 148
#define TAR_CHECKSUM_SIZE 8
#define CPIO_DIGITS 76 // in the shorter of the two text headers

static const struct {
	const char *magic;
	enum container container;
} signatures[] = {
	{ "\x1f\x8b", CONTAINER_GZIP },
	{ "\x28\xb5\x2f\xfd", CONTAINER_ZSTD },
	{ "\x50\x2a\x4d\x18", CONTAINER_ZSTD }, // the skippable frame that pzstd starts with
	{ "\3757zXZ", CONTAINER_XZ },
	{ "\x04\x22\x4d\x18", CONTAINER_LZ4 },
	{ "\x02\x21\x4c\x18", CONTAINER_LZ4 }, // the legacy frame
	{ "\xed\xab\xee\xdb", CONTAINER_RPM },
	{ "!<arch>\ndebian-binary", CONTAINER_DEB },
	{ "!<arch>\ncontrol.tar", CONTAINER_DEB },
	{ "!<arch>\ndata.tar", CONTAINER_DEB },
	{ "PK\3\4", CONTAINER_ZIP },
	{ "7z\xbc\xaf\x27\x1c", CONTAINER_7Z },
};

// The oldest kind has no magic number, but every kind has a checksum.
static bool is_tar(struct bytes head)
{
	if (bytes_start_with(bytes_from(head, 257), "ustar") && memchr(head.data, 0, 257))
		return true;
	if (head.size < TAR_HEADER_SIZE)
		return false;
	unsigned sum = 0, claimed = 0;
	for (size_t i = 0; i < TAR_HEADER_SIZE; i++) {
		bool is_checksum = i - TAR_CHECKSUM_OFFSET < TAR_CHECKSUM_SIZE;
		sum += is_checksum ? ' ' : head.data[i];
		if (is_checksum && isdigit(head.data[i]))
			claimed = claimed * 8 + head.data[i] - '0';
	}
	return sum == claimed && memchr(head.data + TAR_CHECKSUM_OFFSET, 0, TAR_CHECKSUM_SIZE);
}

static bool is_text_cpio(struct bytes head)
{
	size_t digits = 0;
	if (bytes_start_with(head, "07070"))
		while (digits < head.size && isxdigit(head.data[digits]))
			digits++;
	return digits >= CPIO_DIGITS && memchr(head.data, 0, head.size);
}

// Two bytes of magic are too few, so the first name must also be as long as it claims.
static bool is_binary_cpio(struct bytes head)
{
	struct cursor c = cursor_over(head, bytes_start_with(head, "\x71"));
	if (cursor_u16(&c) != 070707)
		return false;
	cursor_seek(&c, 20);
	size_t name_size = cursor_u16(&c);
	cursor_skip(&c, 4);
	return strlen(cursor_string(&c)) + 1 == name_size && !c.failed;
}

// It has no magic number. These are the settings that every tool uses, and a stream's unknown size.
static bool is_lzma(struct bytes head)
{
	struct cursor c = cursor_over(head, false);
	uint8_t settings = cursor_u8(&c);
	cursor_skip(&c, 4); // the size of the dictionary
	return settings == 0x5d && cursor_u64(&c) == UINT64_MAX;
}

static bool is_cab(struct bytes head)
{
	struct cursor c = cursor_at(head, 4, false);
	return bytes_start_with(head, "MSCF") && cursor_u32(&c) == 0 && !c.failed;
}

enum container container_of(struct bytes head)
{
	head = bytes_clip(head, 0, TAR_HEADER_SIZE);
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (bytes_start_with(head, signatures[i].magic))
			return signatures[i].container;
	if (bytes_start_with(head, "BZh") && bytes_start_with(bytes_from(head, 4), "1AY&SY"))
		return CONTAINER_BZIP2;
	if (is_lzma(head))
		return CONTAINER_LZMA;
	if (is_cab(head))
		return CONTAINER_CAB;
	if (is_text_cpio(head) || is_binary_cpio(head))
		return CONTAINER_CPIO;
	return is_tar(head) ? CONTAINER_TAR : CONTAINER_NONE;
}

const char *container_description(enum container container)
{
	static const char *const descriptions[] = {
		[CONTAINER_NONE] = "a plain file",
		[CONTAINER_GZIP] = "a gzip-compressed file",
		[CONTAINER_ZSTD] = "a zstd-compressed file",
		[CONTAINER_XZ] = "an xz-compressed file",
		[CONTAINER_LZMA] = "an lzma-compressed file",
		[CONTAINER_BZIP2] = "a bzip2-compressed file",
		[CONTAINER_LZ4] = "an lz4-compressed file",
		[CONTAINER_RPM] = "an RPM package",
		[CONTAINER_TAR] = "a tar archive",
		[CONTAINER_CPIO] = "a cpio archive",
		[CONTAINER_DEB] = "a Debian package",
		[CONTAINER_CAB] = "a cabinet archive",
		[CONTAINER_ZIP] = "a zip archive",
		[CONTAINER_7Z] = "a 7z archive",
	};
	return descriptions[container];
}
