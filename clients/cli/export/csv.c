#include "clients/cli/export/csv.h"

#include "base/text.h"
#include "clients/cli/terminal.h"

#include <stdio.h>
#include <strings.h>

#define ANNOTATION_PREFIX "annotation."

static const struct crash_field {
	const char *name;
	const char *path[2];
	bool is_in_report;
} fields[] = {
	{ "id", { "id" }, false },
	{ "state", { "state" }, false },
	{ "error", { "error" }, false },
	{ "received", { "received" }, false },
	{ "crashed_at", { "crashed_at" }, false },
	{ "product", { "product" }, false },
	{ "version", { "version" }, false },
	{ "install_id", { "install_id" }, false },
	{ "signature", { "signature" }, false },
	{ "group", { "group", "id" }, false },
	{ "status", { "group", "status" }, false },
	{ "fixed_in", { "group", "fixed_in" }, false },
	{ "assignee", { "group", "assignee" }, false },
	{ "link", { "group", "link" }, false },
	{ "reason", { "crash_info", "type" }, true },
	{ "signal", { "crash_info", "type" }, true },
	{ "address", { "crash_info", "address" }, true },
	{ "os", { "system_info", "os" }, true },
	{ "arch", { "system_info", "cpu_arch" }, true },
	{ "diagnosis", { "diagnosis", "kind" }, true },
	{ "summary", { "diagnosis", "summary" }, true },
	{ "message", { "diagnosis", "message" }, true },
};

static const struct crash_field *field_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (strcasecmp(name, fields[i].name) == 0)
			return &fields[i];
	return NULL;
}

static struct bytes trimmed(struct bytes text)
{
	while (bytes_start_with(text, " "))
		text = bytes_from(text, 1);
	while (text.size > 0 && text.data[text.size - 1] == ' ')
		text.size--;
	return text;
}

void csv_choose(struct csv *csv, const struct usage *usage, const char *names)
{
	struct bytes rest = bytes_of_string(names);
	do {
		struct bytes typed = trimmed(bytes_take_until(&rest, ','));
		if (typed.size == 0)
			usage_fail(usage, "--columns takes names with commas between, not '%s'",
				   names);
		char *name = strndup((const char *)typed.data, typed.size);
		const struct crash_field *field = name ? field_named(name) : NULL;
		csv->needs_reports |= !field || field->is_in_report;
		if (!name || !vector_push(&csv->columns, (struct csv_column){ name, field, false }))
			usage_fail(usage, "out of memory");
	} while (rest.size > 0);
}

void csv_deinit(struct csv *csv)
{
	vector_each(column, &csv->columns)
		free(column->name);
	vector_deinit(&csv->columns);
}

// Spreadsheets pass over blanks before the sign, and some take its full-width form for it.
static bool starts_like_formula(struct bytes text)
{
	static const char *const signs[] = { "=",  "+",	 "-",  "@",  "\t", "\r",
					     "\n", "＝", "＋", "－", "＠" };
	text = trimmed(text);
	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (bytes_start_with(text, signs[i]))
			return true;
	return false;
}

static bool holds_any(struct bytes text, const char *characters)
{
	for (size_t i = 0; i < text.size; i++)
		if (strchr(characters, text.data[i]))
			return true;
	return false;
}

static void write_text(struct buffer *out, struct bytes text)
{
	// Where a semicolon or a tab is the separator, a bare one would start a cell of its own.
	const char *quote = holds_any(text, ",\"\r\n;\t") ? "\"" : "";
	buffer_text(out, quote);
	if (starts_like_formula(text))
		buffer_byte(out, '\'');
	for (size_t i = 0; i < text.size; i++) {
		if (text.data[i] == '"')
			buffer_byte(out, '"');
		buffer_byte(out, text.data[i]);
	}
	buffer_text(out, quote);
}

static void write_cell(const struct csv *csv, const struct csv_column *column, struct bytes text,
		       struct buffer *out)
{
	struct buffer shown = { 0 };
	(csv->is_for_terminal ? text_append_printable : text_append_repaired)(&shown, text);
	write_text(out, buffer_bytes(&shown));
	if (text.size == 0 && csv->columns.count == 1) // readers pass over an empty line
		buffer_text(out, "\"\"");
	buffer_text(out, column == vector_last(&csv->columns) ? "\r\n" : ",");
	out->failed |= shown.failed;
	buffer_deinit(&shown);
}

void csv_write_heading(const struct csv *csv, struct buffer *out)
{
	vector_each(column, &csv->columns)
		write_cell(csv, column, bytes_of_string(column->name), out);
}

// As in a query, case does not matter.
static const json_t *find_annotation(const json_t *report, const char *name)
{
	if (bytes_start_with(bytes_of_string(name), ANNOTATION_PREFIX))
		name += strlen(ANNOTATION_PREFIX);
	json_t *annotations = json_object_get(report, "annotations"), *value;
	if ((value = json_object_get(annotations, name)))
		return value;
	const char *key;
	json_object_foreach(annotations, key, value)
		if (strcasecmp(key, name) == 0)
			return value;
	return NULL;
}

static const json_t *find_value(const struct csv_column *column, const json_t *item,
				const json_t *report)
{
	const struct crash_field *field = column->field;
	if (!field)
		return find_annotation(report, column->name);
	const json_t *value = json_object_get(field->is_in_report ? report : item, field->path[0]);
	value = field->path[1] ? json_object_get(value, field->path[1]) : value;
	// As in a query, a reporter's own message stands in for the program's.
	bool takes_annotation = field == field_named("message") && !json_is_string(value);
	return takes_annotation ? find_annotation(report, field->name) : value;
}

void csv_write_row(struct csv *csv, const json_t *item, const json_t *report, struct buffer *out)
{
	vector_each(column, &csv->columns) {
		const json_t *value = find_value(column, item, report);
		char number[24] = "";
		if (json_is_integer(value))
			snprintf(number, sizeof number, "%jd", (intmax_t)json_integer_value(value));
		struct bytes text = bytes_of_string(json_string_value(value) ?: number);
		if (column->field == field_named("signal")) // "SIGSEGV / SEGV_MAPERR"
			text = bytes_take_until(&text, ' ');
		if (value)
			column->has_value = true;
		write_cell(csv, column, text, out);
	}
}

void csv_check_use(const struct csv *csv)
{
	vector_each(column, &csv->columns)
		if (!column->field && !column->has_value)
			complain("the column '%s' is empty: it is no field, and none of these "
				 "crashes has such an annotation",
				 column->name);
}
