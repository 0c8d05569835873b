// Parses the text of a JSON snapshot, as it may really arrive: cut short, or not quite UTF-8.
#pragma once

#include "base/error.h"
#include "base/warnings.h"

#include <jansson.h>

// The caller owns the result. Returns NULL on failure.
json_t *json_text_parse(struct bytes text, struct warnings *warnings, struct error *err);
