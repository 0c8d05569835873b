// The values of --annotate. No state.
#pragma once

#include "base/options.h"

// Exits as usage_fail does unless each is KEY=VALUE, and all are within the limits.
void annotations_check(const struct usage *usage, const string_list *annotations);

// The two halves of an annotation that has been checked. They borrow its text.
struct bytes annotation_key(const char *annotation);
const char *annotation_value(const char *annotation);
