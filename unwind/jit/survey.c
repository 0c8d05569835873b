#include "unwind/jit/survey.h"

#include "base/file.h"

#define MAX_JOINED_BYTES (64 * MIB)

// Reporters may list memory a page at a time, and what is wanted then lies in pieces.
static struct bytes join(struct survey *survey, uint64_t address, size_t size)
{
	const struct memory *memory = &survey->snapshot->memory;
	struct bytes piece = bytes_clip(memory_at(memory, address), 0, size);
	if (piece.size == 0 || piece.size == size ||
	    memory_at(memory, address + piece.size).size == 0 ||
	    size > MAX_JOINED_BYTES - survey->joined_bytes)
		return piece;
	survey->joined_bytes += size;
	uint8_t *whole = arena_array(survey->snapshot->arena, size, 1);
	size_t done = 0;
	while (whole && piece.size > 0) {
		memcpy(whole + done, piece.data, piece.size);
		done += piece.size;
		piece = bytes_clip(memory_at(memory, address + done), 0, size - done);
	}
	return (struct bytes){ whole, done };
}

static struct memory_range view_snapshot(const void *survey, uint64_t address, size_t size)
{
	return (struct memory_range){ address, join((struct survey *)survey, address, size) };
}

void survey_make(struct survey *survey, struct snapshot *s, const struct crash_input *input)
{
	*survey = (struct survey){ s, .probe = { view_snapshot, survey, s->arch->word_size,
						 s->memory.big_endian } };
	survey_lists(survey);
	survey_files(survey, input);
	struct atlas *atlases[] = { &survey->registered, &survey->dumped, &survey->mapped };
	for (size_t i = 0; i < COUNT_OF(atlases); i++) {
		atlas_seal(atlases[i]);
		s->arena->failed |= atlases[i]->claims.failed;
		if (atlases[i]->is_full)
			warn(s->warnings, "only %d pieces of generated code were taken in",
			     MAX_ATLAS_CLAIMS);
	}
	s->arena->failed |= survey->files.failed;
}

void survey_deinit(struct survey *survey)
{
	vector_deinit(&survey->registered.claims);
	vector_deinit(&survey->dumped.claims);
	vector_deinit(&survey->mapped.claims);
	vector_each(file, &survey->files)
		if (file->is_unpacked)
			file_unmap(&file->contents);
	vector_deinit(&survey->files);
}
