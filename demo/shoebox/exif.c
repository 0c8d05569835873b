// Reads what a camera says of a photo.
#include "shoebox.h"

#include <stdbool.h>

#define FIRST_SIDEWAYS_ORIENTATION 5

OPAQUE static const struct exif_tag *find_tag(const struct exif *exif, enum exif_id id)
{
	for (size_t i = 0; i < exif->count; i++)
		if (exif->tags[i].id == id)
			return &exif->tags[i];
	return NULL;
}

// Bug: scanners write no orientation.
static inline unsigned read_orientation(const struct exif *exif)
{
	return find_tag(exif, EXIF_ORIENTATION)->value & 0xf;
}

static inline bool is_sideways(const struct exif *exif)
{
	return read_orientation(exif) >= FIRST_SIDEWAYS_ORIENTATION;
}

unsigned exif_display_width(const struct exif *exif)
{
	const struct exif_tag *width = find_tag(exif, is_sideways(exif) ? EXIF_HEIGHT : EXIF_WIDTH);
	return width ? width->value : 0;
}
