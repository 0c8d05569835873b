#include "store/catalog/sqlite/layer.h"

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
		     int *granted)
{
	const struct layer *layer = (struct layer *)vfs;
	int status = layer->lower->xOpen(layer->lower, path, file, flags, granted);
	if (status != SQLITE_OK || !path || !(flags & layer->kinds))
		return status;
	struct overlay *overlay = layer_overlay(layer, file);
	*overlay = (struct overlay){ *file->pMethods, file->pMethods };
	status = layer->cover(overlay, path);
	if (status == SQLITE_OK) // or else SQLite closes it, by the methods that it has
		file->pMethods = &overlay->methods;
	return status;
}

void layer_register(struct layer *layer, const char *lower)
{
	layer->lower = sqlite3_vfs_find(lower);
	if (!layer->lower)
		return;
	layer->vfs = *layer->lower;
	layer->vfs.zName = layer->name;
	layer->vfs.szOsFile += (int)layer->overlay_size;
	layer->vfs.xOpen = open_file;
	sqlite3_vfs_register(&layer->vfs, false);
}
