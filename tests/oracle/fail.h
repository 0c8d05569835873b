// The oracle has one thread, and any failure in it ends the process with a message.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// %m gives the text of errno.
#define fail(format, ...) (fprintf(stderr, "oracle: " format "\n", ##__VA_ARGS__), exit(1))
