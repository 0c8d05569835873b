// A backup is laid out like a data folder. A file in it says that it is none, so that no server
// changes it, or makes a new catalog where a copy has yet to put the old one. No state.
#pragma once

#include "store/blobs/folder.h"

#define BACKUP_MARK "unspool-backup"   // for good; the backup is whole once it has a catalog
#define RESTORE_MARK "unspool-restore" // until the restore has finished

// Fails for a first backup or a restore that has not finished.
bool marks_refuse_unfinished(const struct folder *folder, struct error *err);
// The same, and for any backup.
bool marks_refuse_all(const struct folder *folder, struct error *err);
