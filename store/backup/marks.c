#include "store/backup/marks.h"

#include "store/store.h"

bool marks_refuse_unfinished(const struct folder *folder, struct error *err)
{
	if (folder_has(folder, RESTORE_MARK))
		return error_set(
			err, ERR_CONFLICT,
			"the restore into %s has not finished; run `unspoold restore` again",
			folder->path);
	if (folder_has(folder, BACKUP_MARK) && !folder_has(folder, CATALOG_FILE))
		return error_set(err, ERR_CONFLICT,
				 "the backup in %s was never finished, and is of no use until "
				 "`unspoold backup` has run again",
				 folder->path);
	return true;
}

bool marks_refuse_all(const struct folder *folder, struct error *err)
{
	if (!marks_refuse_unfinished(folder, err))
		return false;
	return !folder_has(folder, BACKUP_MARK) ||
	       error_set(err, ERR_CONFLICT,
			 "%s is a backup, and is not to be changed; make a data folder of it with "
			 "`unspoold restore`",
			 folder->path);
}
