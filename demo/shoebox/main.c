// Usage: shoebox ACTION. Each action stands for something that a customer does.
#include "shoebox.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static const struct place lisbon = { 38.72, -9.14 }, oslo = { 59.91, 10.75 };
static const struct date_names english = { "Monday", "June" };
static const struct photo scan = { "scan-0007.tif", .exif = { { { EXIF_WIDTH, 2480 } }, 1 } };

static struct photo photos[] = {
	{ "IMG_2041.jpg", { { { EXIF_WIDTH, 4032 }, { EXIF_ORIENTATION, 1 } }, 2 }, &lisbon },
	{ "IMG_2042.jpg", { { { EXIF_HEIGHT, 3024 }, { EXIF_ORIENTATION, 6 } }, 2 }, &oslo },
	{ "IMG_2043.jpg", { { { EXIF_WIDTH, 4032 }, { EXIF_ORIENTATION, 1 } }, 2 }, NULL },
};

static void on_import_scan(void)
{
	import_photo(&(struct journal){ .block_size = 4096 }, &scan);
}

static void on_view_scan(void)
{
	show_photo(&scan, &english);
}

static void on_import_to_drive(void)
{
	struct journal journal = { .block_size = 131072 };
	for (size_t i = 0; i < COUNT_OF(photos); i++)
		import_photo(&journal, &photos[i]);
}

static void on_import_card(void)
{
	FILE *pulled_card = tmpfile();
	if (!pulled_card)
		return;
	import_from_card(fileno(pulled_card), 65536);
	fclose(pulled_card);
}

static void on_move_album(void)
{
	struct album holidays = { .photo_count = 12 }, portugal = { 80, { &holidays } };
	holidays.children[0] = &portugal;
	printf("%zu photos\n", count_album(&holidays));
}

static void on_sort_by_place(void)
{
	sort_by_place(photos, COUNT_OF(photos));
}

static void on_view_photo(void)
{
	show_photo(photos, &(struct date_names){ "segunda-feira", "de fevereiro" });
}

static void on_export(void)
{
	export_photos(photos, COUNT_OF(photos), SIZE_MAX);
}

static void on_cancel_export(void)
{
	export_photos(photos, COUNT_OF(photos), 1);
}

static void on_save_preset(void)
{
	save_preset((char *)"untitled");
}

static void on_add_grain(void)
{
	apply_plugin("./libfilmgrain.so", 100);
}

static void on_scroll_grid(void)
{
	make_thumbnail(&(struct gpu){ .max_texture_size = 256 }, 512);
}

static const struct action {
	const char *name;
	void (*perform)(void);
} actions[] = {
	{ "import-scan", on_import_scan },
	{ "view-scan", on_view_scan },
	{ "import-to-drive", on_import_to_drive },
	{ "import-card", on_import_card },
	{ "move-album", on_move_album },
	{ "sort-by-place", on_sort_by_place },
	{ "view-photo", on_view_photo },
	{ "export", on_export },
	{ "cancel-export", on_cancel_export },
	{ "save-preset", on_save_preset },
	{ "add-grain", on_add_grain },
	{ "scroll-grid", on_scroll_grid },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < COUNT_OF(actions); i++) {
		if (strcmp(argv[1], actions[i].name) == 0) {
			actions[i].perform();
			return 0;
		}
	}
	fputs("Usage: shoebox ACTION, which is one of:\n", stderr);
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		fprintf(stderr, "  %s\n", actions[i].name);
	return 2;
}
