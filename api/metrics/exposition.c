#include "api/metrics/exposition.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct family family_begin(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
	return (struct family){ out, name };
}

// The format lets control characters through to whoever runs curl, so those are spelt out first.
static void write_label(struct buffer *out, const struct label *label)
{
	struct buffer printable = { 0 };
	text_append_printable(&printable, bytes_of_string(label->value));
	buffer_printf(out, "%s=\"", label->name);
	for (size_t i = 0; i < printable.size; i++) {
		if (printable.data[i] == '"' || printable.data[i] == '\\')
			buffer_byte(out, '\\');
		buffer_byte(out, printable.data[i]);
	}
	buffer_byte(out, '"');
	out->failed |= printable.failed;
	buffer_deinit(&printable);
}

// All but the value. The bound is a bucket's, or NULL.
static void begin_sample(struct family family, const char *suffix, const struct label *labels,
			 const char *bound)
{
	char separator = '{';
	buffer_printf(family.out, "%s%s", family.name, suffix);
	for (; labels && labels->name; labels++, separator = ',') {
		buffer_byte(family.out, (uint8_t)separator);
		write_label(family.out, labels);
	}
	if (bound)
		buffer_printf(family.out, "%cle=\"%s\"", separator, bound);
	buffer_text(family.out, bound || separator == ',' ? "} " : " ");
}

static void write_count(struct buffer *out, uint64_t count)
{
	buffer_printf(out, "%" PRIu64 "\n", count);
}

static void write_seconds(struct buffer *out, uint64_t microseconds)
{
	buffer_printf(out, "%" PRIu64 ".%06" PRIu64 "\n", microseconds / MICROSECONDS,
		      microseconds % MICROSECONDS);
}

void family_count(struct family family, const struct label *labels, uint64_t count)
{
	begin_sample(family, "", labels, NULL);
	write_count(family.out, count);
}

void family_seconds(struct family family, const struct label *labels, uint64_t microseconds)
{
	begin_sample(family, "", labels, NULL);
	write_seconds(family.out, microseconds);
}

// The count is the buckets' own sum, so the two agree even while others add to them.
void family_histogram(struct family family, const struct label *labels,
		      const struct histogram *histogram)
{
	uint64_t count = 0;
	for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
		char bound[16] = "+Inf";
		if (i < HISTOGRAM_BOUNDS)
			snprintf(bound, sizeof bound, "%g",
				 (double)histogram_bounds[i] / MICROSECONDS);
		count += histogram->buckets[i];
		begin_sample(family, "_bucket", labels, bound);
		write_count(family.out, count);
	}
	begin_sample(family, "_sum", labels, NULL);
	write_seconds(family.out, histogram->sum);
	begin_sample(family, "_count", labels, NULL);
	write_count(family.out, count);
}

void expose_gauge(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	family_count(family_begin(out, name, "gauge", help), NULL, value);
}
