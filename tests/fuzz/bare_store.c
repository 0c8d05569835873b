#include "tests/fuzz/bare_store.h"

#include "store/blobs/spool.h"
#include "store/catalog/sqlite/file.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

struct store *bare_store(void)
{
	static struct store store = { .settings = { .max_crash_size = 256 * KIB,
						    .max_symbol_size = 256 * KIB } };
	static char path[PATH_MAX];
	if (store.catalog)
		return &store;
	struct error err;
	snprintf(path, sizeof path, "%s/unspool-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(path) && folder_open(&store.folder, path, 0, &err) &&
		spools_recover(&store.folder, &err));
	store.catalog = catalog_open(folder_path(&store.folder, CATALOG_FILE).text, &err);
	require(store.catalog);
	return &store;
}
