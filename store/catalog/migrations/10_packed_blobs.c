#include "store/catalog/migrations/migrations.h"

// Set for a blob that is packed, as small files are in a bucket.
const char add_packed_blobs[] = "ALTER TABLE crash_files ADD packed_size BIGINT;";
