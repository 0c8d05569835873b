// What a Sentry event says of a crash, as flat annotations. No state.
#pragma once

#include "unwind/report/metadata.h"

// They come after those that the metadata has, and give way to them.
void sentry_fields_add(struct metadata *metadata, json_t *event);
