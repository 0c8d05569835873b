// The catalog's SQL and values, as PostgreSQL wants them. No state.
#pragma once

#include "store/catalog/engine.h"
#include "store/catalog/postgres/libpq.h"

// In the arrays that libpq takes, and in its binary format. It borrows the values.
struct parameters {
	int count;
	Oid types[MAX_VALUES];
	const char *data[MAX_VALUES];
	int sizes[MAX_VALUES], formats[MAX_VALUES];
	uint64_t numbers[MAX_VALUES];
	struct buffer repairs[MAX_VALUES];
};

// The highest $N.
int dialect_count_values(const char *sql);
// Fails only for want of memory. Release it even then.
bool parameters_init(struct parameters *parameters, const struct value *values, int count);
void parameters_deinit(struct parameters *parameters);

// These append to `out`.
void dialect_statement(const char *sql, const struct parameters *parameters, enum yield yield,
		       struct buffer *out);
void dialect_script(const char *sql, struct buffer *out);

// From a column of any whole or boolean type. NULL is 0.
int64_t dialect_read_int(const PGresult *result, int row, int column);
