// The values of the --keep flags, such as "30d,50G". For the main thread only.
#pragma once

#include "base/options.h"
#include "store/store.h"

// An age, a size, or both with a comma between; NULL is no limit. It exits as usage_fail does.
struct retention_limit read_retention_limit(const struct usage *usage, const char *flag,
					    const char *text);
