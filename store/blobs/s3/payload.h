// The body of a request: a range of a content, which is borrowed, and the hashes by which the
// server knows that it arrived whole. These may block on the disk.
#pragma once

#include "store/blobs/content.h"
#include "store/digest.h"

struct s3_payload {
	const struct content *content;
	uint64_t offset, size;
	struct digest sha256;
	char md5[25]; // in base64, or empty where OpenSSL is set to refuse MD5
};

// Reads the range through.
bool s3_payload_init(struct s3_payload *payload, const struct content *content, uint64_t offset,
		     uint64_t size, struct error *err);
// As an http_source reads.
bool s3_payload_read(const void *context, uint64_t offset, void *out, size_t size,
		     struct error *err);
