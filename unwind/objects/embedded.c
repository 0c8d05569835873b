#include "unwind/objects/embedded.h"

#include "base/buffer.h"

#include <lzma.h>

#define SECTION_NAME ".gnu_debugdata"
#define MAX_DECODER_MEMORY (128 * MIB) // xz -9 takes half of this
// Some toolchains keep the padding between sections, which packs far better than symbols do.
#define ALLOWED_ANYWAY (16 * MIB)

bool has_embedded_object(const struct object *outer)
{
	return object_section(outer, SECTION_NAME) != NULL;
}

static bool unpack(struct bytes packed, struct buffer *out)
{
	uint64_t limit = ALLOWED_ANYWAY + packed.size * MAX_COMPRESSION_RATIO;
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
	while (result == LZMA_OK && out->size <= limit &&
	       (stream.next_out = buffer_reserve(out, 256 * KIB))) {
		stream.avail_out = 256 * KIB;
		result = lzma_code(&stream, LZMA_FINISH);
		out->size = stream.total_out;
	}
	out->failed |= result == LZMA_MEM_ERROR;
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

bool embedded_object_read(struct object *embedded, const struct object *outer, struct arena *arena,
			  struct error *err)
{
	struct buffer unpacked = { 0 };
	bool whole = unpack(object_section(outer, SECTION_NAME)->stored, &unpacked);
	struct bytes file = { whole ? arena_copy(arena, unpacked.data, unpacked.size) : NULL,
			      unpacked.size };
	arena->failed |= unpacked.failed;
	buffer_deinit(&unpacked);
	if (!file.data)
		return error_set(err, ERR_MALFORMED, SECTION_NAME " cannot be decompressed");
	if (!object_read(embedded, file, arena, err) || embedded->arch != outer->arch ||
	    embedded->big_endian != outer->big_endian)
		return error_set(err, ERR_MALFORMED,
				 SECTION_NAME " holds no ELF file for this CPU");
	embedded->is_embedded = true;
	object_drop_packed_sections(embedded); // or one limit on expansion would multiply the other
	return true;
}
