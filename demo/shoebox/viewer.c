// Shows, edits and exports photos.
#include "shoebox.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define PREVIEW_SIZE 64

struct export_job {
	char *buffer;
	size_t done, total, elapsed_ms;
};

// Bug: the caption has room for a date in English.
OPAQUE static void draw_caption(const struct date_names *date)
{
	char caption[24];
	sprintf(caption, "%s, 24 %s", date->weekday, date->month);
	puts(caption);
}

void show_photo(const struct photo *photo, const struct date_names *date)
{
	unsigned width = exif_display_width(&photo->exif);
	draw_caption(date);
	printf("%s, %u wide\n", photo->name, width);
}

// Bug, in 2.4.0: nothing is done yet when it is first asked.
OPAQUE static size_t estimate_time_left(const struct export_job *job)
{
	if (RELEASE != 240 && job->done == 0)
		return 0;
	return job->elapsed_ms * (job->total - job->done) / job->done;
}

// Bug: the buffer is freed again when the job is closed. 2.4.0 mended that, and 2.5.0 lost the fix.
OPAQUE static void cancel_export(struct export_job *job)
{
	free(job->buffer);
	if (RELEASE >= 240 && RELEASE < 250)
		job->buffer = NULL;
}

OPAQUE static void close_export(struct export_job *job)
{
	free(job->buffer);
	printf("exported %zu of %zu\n", job->done, job->total);
}

void export_photos(const struct photo *photos, size_t count, size_t cancel_after)
{
	struct export_job job = { .buffer = malloc(PREVIEW_SIZE), .total = count };
	for (; job.done < count; job.done++, job.elapsed_ms += 40) {
		if (job.done == cancel_after) {
			cancel_export(&job);
			break;
		}
		printf("%s, %zu ms left\n", photos[job.done].name, estimate_time_left(&job));
	}
	close_export(&job);
}

// Bug: a preset that was downloaded has no name of its own, but a constant.
OPAQUE static void capitalize_name(char *name)
{
	*name = (char)toupper((unsigned char)*name);
}

void save_preset(char *name)
{
	if (RELEASE >= 250)
		capitalize_name(name);
	printf("saved %s\n", name);
}

void apply_plugin(const char *path, int strength)
{
	void *plugin = dlopen(path, RTLD_NOW);
	if (!plugin)
		return;
	void (*filter)(unsigned char *, size_t, int) = dlsym(plugin, "shoebox_filter");
	unsigned char preview[PREVIEW_SIZE * PREVIEW_SIZE] = { 0 };
	filter(preview, PREVIEW_SIZE, strength);
	dlclose(plugin);
}
