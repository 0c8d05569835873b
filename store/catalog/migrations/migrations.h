// The schema, as the scripts that build it. A released one never changes: add another, here and in
// store/catalog/schema.c.
#pragma once

// The three phrases that SQLite and PostgreSQL spell differently. These are SQLite's, and
// store/catalog/postgres/dialect.c has the others.
#define SERIAL_KEY "INTEGER PRIMARY KEY AUTOINCREMENT" // 64 bits, and never used again
#define NUMBER_KEY "INTEGER PRIMARY KEY"	       // 64 bits
#define CLUSTERED " WITHOUT ROWID"

extern const char first_schema[];
extern const char add_last_run[];
extern const char add_links_labels_and_fetches[];
extern const char add_groups_and_quotas[];
extern const char add_staged_uploads[];
extern const char add_search[];
extern const char add_workflow[];
extern const char add_housekeeping[];
extern const char add_web[];
extern const char add_packed_blobs[];
