// Writing objects, whole or in parts: see bucket.h. Safe from any thread.
#pragma once

#include "base/bytes.h"

// The size of every part but the last, or 0 if S3 takes no object so large. An object that fits in
// one part is sent whole.
uint64_t s3_part_size(uint64_t object_size);
