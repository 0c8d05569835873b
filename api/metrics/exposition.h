// Writes Prometheus's text format, version 0.0.4, into a buffer that the caller owns.
#pragma once

#include "base/buffer.h"
#include "base/histogram.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

// The name is the program's own, and the value may be anyone's text. A list ends with a zeroed one.
struct label {
	const char *name, *value;
};

#define LABELS(...) ((const struct label[]){ __VA_ARGS__, { 0 } })

// A family's samples follow its head, with no other's between.
struct family {
	struct buffer *out;
	const char *name;
};

// The type is "counter", "gauge" or "histogram".
struct family family_begin(struct buffer *out, const char *name, const char *type,
			   const char *help);
// The labels may be NULL.
void family_count(struct family family, const struct label *labels, uint64_t count);
void family_seconds(struct family family, const struct label *labels, uint64_t microseconds);
void family_histogram(struct family family, const struct label *labels,
		      const struct histogram *histogram);

// A family of one sample.
void expose_gauge(struct buffer *out, const char *name, const char *help, uint64_t value);
