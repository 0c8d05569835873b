#include "store/blobs/cache.h"

#include "base/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// In the order in which they give way: crashes wait for an index, and never for a spare.
static const struct {
	const char *folder, *pattern;
} shelves[] = {
	{ COPIES_FOLDER, COPIES_PATTERN },
	{ SPARE_FOLDER, SPARE_PATTERN },
	{ INDEX_FOLDER, INDEX_PATTERN },
};

struct cached {
	size_t shelf;
	struct timespec used;
	uint64_t size;
	char name[96];
};

typedef VECTOR(struct cached) cached_list;

static uint64_t list_shelf(const struct folder *folder, size_t shelf, cached_list *files)
{
	uint64_t total = 0;
	DIR *listing = opendir(folder_path(folder, shelves[shelf].folder).text);
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		struct stat status;
		if (fnmatch(shelves[shelf].pattern, entry->d_name, FNM_EXTMATCH) != 0 ||
		    fstatat(dirfd(listing), entry->d_name, &status, 0) != 0)
			continue;
		struct cached file = { shelf, status.st_atim, (uint64_t)status.st_size, "" };
		total += file.size;
		if (snprintf(file.name, sizeof file.name, "%s/%s", shelves[shelf].folder,
			     entry->d_name) < (int)sizeof file.name)
			vector_push(files, file);
	}
	if (listing)
		closedir(listing);
	return total;
}

static int first_to_go(const void *left, const void *right)
{
	const struct cached *a = left, *b = right;
	return COMPARE(a->shelf, b->shelf)
		       ?: COMPARE(a->used.tv_sec, b->used.tv_sec)
				  ?: COMPARE(a->used.tv_nsec, b->used.tv_nsec);
}

// It makes room for many, so that the folders are seldom read.
static void trim(struct store *store)
{
	cached_list files = { 0 };
	uint64_t limit = store->settings.sharing.cache_size, total = 0;
	for (size_t shelf = 0; shelf < COUNT_OF(shelves); shelf++)
		total += list_shelf(&store->folder, shelf, &files);
	uint64_t goal = total > limit ? limit - limit / 8 : limit;
	vector_sort(&files, first_to_go);
	vector_each(file, &files) {
		// The latest may fill what is left.
		if (total <= (file == vector_last(&files) ? limit : goal))
			break;
		if (file->shelf == COUNT_OF(shelves) - 1 && file->size > limit)
			log_warning("an index is larger than --cache-size, and so is fetched for "
				    "each crash that needs it");
		unlinkat(store->folder.fd, file->name, 0);
		total -= file->size;
	}
	store->cache.size = total;
	vector_deinit(&files);
}

void cache_trim(struct store *store)
{
	if (!store->bucket)
		return;
	pthread_mutex_lock(&store->cache.lock);
	trim(store);
	pthread_mutex_unlock(&store->cache.lock);
}

void cache_add(struct store *store, uint64_t size)
{
	if (!store->bucket)
		return;
	pthread_mutex_lock(&store->cache.lock);
	store->cache.size += size;
	if (store->cache.size > store->settings.sharing.cache_size)
		trim(store);
	pthread_mutex_unlock(&store->cache.lock);
}

// Most file systems are mounted not to do this by themselves.
void cache_touch(int fd)
{
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } });
}
