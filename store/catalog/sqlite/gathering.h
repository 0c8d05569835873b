// Gathers the writes of a commit to SQLite's log, which would be two system calls for each page.
// Safe from any thread.
#pragma once

#include <sqlite3.h>

// The name of the layer, for sqlite3_open_v2. It lies on top of that of scrubbing.h.
const char *gathering_vfs(void);
// Steps a COMMIT. Nothing is held back once it returns, nor at any other time.
int step_gathering(sqlite3_stmt *commit);
