// Keeps copies of rows out of the unused parts of SQLite's file. Safe from any thread.
//
// With secure_delete, SQLite zeroes a row that is deleted and a page that is freed. But when it
// balances a tree it moves rows to other pages, and leaves their old bytes in the gap in the middle
// of a page, where they outlast the row. This layer zeroes that gap as a page goes into the file.
// The log's copy of a page has a checksum and stays as it is, so the log has to be emptied too.
#pragma once

#include <sqlite3.h>

// The name of the layer, for sqlite3_open_v2. It lies on top of that of resyncing.h.
const char *scrubbing_vfs(void);
// Scrubs a file that was written without the layer. Nothing else may be using it. Returns a status
// of SQLite's.
int scrub_whole_file(sqlite3 *handle, int page_size);
