// The text form of the reasons for a report's signature. For the main thread only.
#pragma once

#include <jansson.h>

// Prints why each frame was used or passed over, and by which rule.
void print_explanation(const json_t *report);
