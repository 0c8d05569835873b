// The forms that values take throughout a Sentry event. No state.
#pragma once

#include "unwind/snapshot/json_text.h"

#define MICROSECONDS INT64_C(1000000)

// A list stands alone, or under "values". Returns NULL if it is neither.
json_t *sentry_list(json_t *value);
// Microseconds since 1970, from seconds or from RFC 3339; 0 if it is neither.
int64_t sentry_time(const json_t *value);
