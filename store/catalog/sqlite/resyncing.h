// When a sync fails, Linux marks the pages that it could not write as clean, and the next sync
// succeeds without them. SQLite would then acknowledge commits that lie beyond a hole in its log,
// or reuse a log whose pages never reached the file. This layer, the lowest under SQLite, remembers
// what has been written to those two since their last sync, and after a failure writes it again.
// Safe from any thread.
#pragma once

// The name of the layer, for sqlite3_open_v2.
const char *resyncing_vfs(void);

// The errno of this thread's last write or sync that failed, or 0; it is forgotten. SQLite's own
// record of it does not outlast a rollback.
int resyncing_take_cause(void);
