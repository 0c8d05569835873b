// Telling kinds of compression and of archive by their first 512 bytes. No state.
#pragma once

#include "base/bytes.h"

enum container {
	CONTAINER_NONE,
	// These wrap one stream.
	CONTAINER_GZIP,
	CONTAINER_ZSTD,
	CONTAINER_XZ,
	CONTAINER_LZMA,
	CONTAINER_BZIP2,
	CONTAINER_LZ4,
	CONTAINER_RPM, // a header, before a compressed cpio archive
	// These have members.
	CONTAINER_TAR,
	CONTAINER_CPIO,
	CONTAINER_DEB, // or an .ipk; any other ar archive is a static library, and no container
	CONTAINER_CAB,
	CONTAINER_ZIP,
	CONTAINER_7Z,
};

enum container container_of(struct bytes head);
// Static, and fits "this looks like %s".
const char *container_description(enum container container);

static inline bool container_has_members(enum container container)
{
	return container >= CONTAINER_TAR;
}

// Whether its list of members is at its end, so that it cannot be read as a stream.
static inline bool container_needs_seeking(enum container container)
{
	return container == CONTAINER_ZIP || container == CONTAINER_7Z;
}
