// Printing a group for people. For the main thread only.
#pragma once

#include <jansson.h>

// What it is and how it has been triaged.
void print_group_state(const json_t *group);
// That, and its counts, timeline, merges and breakdowns.
void print_group_page(const json_t *group);
