// What the application did before it crashed, as Sentry's reporters record it. No state.
#pragma once

#include "base/json_writer.h"
#include "base/warnings.h"

#include <jansson.h>

// Writes the member "breadcrumbs", oldest first, unless the array holds none. Past the limits the
// oldest are left out, with a warning.
void breadcrumbs_write(struct json_writer *w, json_t *given, struct warnings *warnings);
