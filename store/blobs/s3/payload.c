#include "store/blobs/s3/payload.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <unistd.h>

#define PIECE_SIZE (32 * KIB)

bool s3_payload_read(const void *context, uint64_t offset, void *out, size_t size,
		     struct error *err)
{
	const struct s3_payload *payload = context;
	const struct content *content = payload->content;
	offset += payload->offset;
	if (!content->in_file) {
		if (size)
			memcpy(out, content->memory.data + offset, size);
		return true;
	}
	for (size_t done = 0; done < size;) {
		ssize_t count =
			pread(content->fd, (char *)out + done, size - done, (off_t)(offset + done));
		if (count > 0)
			done += (size_t)count;
		else if (count == 0)
			return error_set(err, ERR_IO, "the file to upload has become shorter");
		else if (errno != EINTR)
			return error_from_errno(err, "cannot read the file to upload");
	}
	return true;
}

// Some servers, SeaweedFS among them, sign the SHA-256 but check only the MD5.
bool s3_payload_init(struct s3_payload *payload, const struct content *content, uint64_t offset,
		     uint64_t size, struct error *err)
{
	*payload = (struct s3_payload){ .content = content, .offset = offset, .size = size };
	struct hasher hasher = { 0 };
	hasher_add(&hasher, (struct bytes){ 0 }); // which finds out whether OpenSSL can start
	EVP_MD_CTX *md5 = hasher.failed ? NULL : EVP_MD_CTX_new();
	bool has_md5 = md5 && EVP_DigestInit(md5, EVP_md5()), ok = true;
	uint8_t piece[PIECE_SIZE];
	for (uint64_t done = 0; done < size; done += sizeof piece) {
		size_t count = min_u64(size - done, sizeof piece);
		ok = s3_payload_read(payload, done, piece, count, err);
		if (!ok)
			break;
		hasher_add(&hasher, (struct bytes){ piece, count });
		has_md5 = has_md5 && EVP_DigestUpdate(md5, piece, count);
	}
	uint8_t sum[EVP_MAX_MD_SIZE];
	unsigned sum_size = 0;
	if (has_md5 && EVP_DigestFinal(md5, sum, &sum_size))
		EVP_EncodeBlock((uint8_t *)payload->md5, sum, (int)sum_size);
	else if (md5)
		ERR_clear_error();
	EVP_MD_CTX_free(md5);
	ok = ok && hasher_finish(&hasher, &payload->sha256, err);
	hasher_deinit(&hasher);
	return ok;
}
