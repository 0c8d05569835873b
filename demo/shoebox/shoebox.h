// Shoebox is a photo library with bugs. RELEASE says which version is built, and so which bugs it
// has: 241 is 2.4.1.
#pragma once

#include <stddef.h>

#ifndef RELEASE
#define RELEASE 250
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// A compiler that saw a bug's cause beside its effect could make of it something other than a
// crash. This keeps them apart, as the size of a real program would.
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

enum exif_id {
	EXIF_WIDTH = 0x100,
	EXIF_HEIGHT = 0x101,
	EXIF_ORIENTATION = 0x112,
};

struct exif_tag {
	enum exif_id id;
	unsigned value;
};

struct exif {
	struct exif_tag tags[4];
	size_t count;
};

struct place {
	double latitude, longitude;
};

struct photo {
	const char *name;
	struct exif exif;
	const struct place *place; // NULL if the camera had no fix
};

struct album {
	size_t photo_count;
	const struct album *children[2];
};

struct journal {
	size_t block_size, end;
};

struct date_names {
	const char *weekday, *month;
};

struct gpu {
	size_t max_texture_size;
};

// exif.c, which is libshoebox-exif.so
unsigned exif_display_width(const struct exif *exif);

// catalog.c
void import_photo(struct journal *journal, const struct photo *photo);
void import_from_card(int card, size_t size);
size_t count_album(const struct album *album);
void sort_by_place(struct photo *photos, size_t count);

// viewer.c
void show_photo(const struct photo *photo, const struct date_names *date);
void export_photos(const struct photo *photos, size_t count, size_t cancel_after);
void save_preset(char *name);
void apply_plugin(const char *path, int strength);

// thumbnails.c
void make_thumbnail(const struct gpu *gpu, size_t size);
