#include "clients/cli/paths.h"

#include "clients/cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool is_folder(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool visit_files(const char *path, path_visitor *visit, void *context)
{
	if (!is_folder(path))
		return visit(context, path, true);

	char *roots[] = { (char *)path, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	if (!tree) {
		complain("%s: %s", path, strerror(errno));
		return false;
	}
	bool ok = true;
	for (FTSENT *entry; (entry = fts_read(tree));) {
		int info = entry->fts_info;
		struct stat status;
		if (info == FTS_DNR || info == FTS_ERR || info == FTS_NS) {
			complain("%s: %s", entry->fts_path, strerror(entry->fts_errno));
			ok = false;
		} else if (info == FTS_F ||
			   (info == FTS_SL && stat(entry->fts_path, &status) == 0 &&
			    S_ISREG(status.st_mode))) {
			ok &= visit(context, entry->fts_path, false);
		}
	}
	fts_close(tree);
	return ok;
}

int open_scratch(struct error *err)
{
	char path[PATH_MAX];
	const char *folder = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/var/tmp";
	snprintf(path, sizeof path, "%s/unspool-XXXXXX", folder);
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		error_from_errno(err, "cannot unpack it in %s (see TMPDIR)", folder);
	else
		unlink(path);
	return fd;
}
