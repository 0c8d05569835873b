// Keeps the photos and their albums.
#include "shoebox.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RECORD_SIZE 4096
#define JPEG_MARKER 0xff

// Bug: exFAT's blocks are larger than a record.
OPAQUE static void journal_append(struct journal *journal, const char *name, unsigned width)
{
	assert(journal->end % journal->block_size == 0);
	printf("%zu: %s, %u wide\n", journal->end, name, width);
	journal->end += RECORD_SIZE;
}

void import_photo(struct journal *journal, const struct photo *photo)
{
	journal_append(journal, photo->name, exif_display_width(&photo->exif));
	printf("imported %s\n", photo->name);
}

// Bug: the mapping has nothing behind it once the card is pulled out.
OPAQUE static size_t scan_card(const unsigned char *bytes, size_t size)
{
	size_t markers = 0;
	for (size_t i = 0; i < size; i++)
		markers += bytes[i] == JPEG_MARKER;
	return markers;
}

void import_from_card(int card, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, card, 0);
	if (bytes == MAP_FAILED)
		return;
	printf("%zu markers\n", scan_card(bytes, size));
	munmap(bytes, size);
}

OPAQUE static size_t count_children(const struct album *album)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(album->children) && album->children[i]; i++)
		count += count_album(album->children[i]);
	return count;
}

// Bug, until 2.5.0: an album can be dragged into its own child.
OPAQUE size_t count_album(const struct album *album)
{
	static unsigned depth;
	if (RELEASE >= 250 && depth > 32)
		return 0;
	depth++;
	size_t count = album->photo_count + count_children(album);
	depth--;
	return count;
}

// Bug: not every photo has a place.
static int northernmost_first(const void *a, const void *b)
{
	const struct photo *left = a, *right = b;
	double gap = right->place->latitude - left->place->latitude;
	return (gap > 0) - (gap < 0);
}

// New in 2.5.0.
void sort_by_place(struct photo *photos, size_t count)
{
	if (RELEASE >= 250)
		qsort(photos, count, sizeof *photos, northernmost_first);
	printf("%s comes first\n", photos->name);
}
