// The text form of one thread's stack. For the main thread only.
#pragma once

#include <jansson.h>

// Prints the frames of one of a report's threads, and why they end if they end early.
void print_stack(const json_t *thread);
