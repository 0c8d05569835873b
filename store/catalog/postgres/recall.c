#include "store/catalog/postgres/recall.h"

#include "store/catalog/postgres/dialect.h"

void recall_forget(struct recall *recall)
{
	interner_deinit(&recall->questions);
	vector_deinit(&recall->answers);
	vector_deinit(&recall->queries);
}

static size_t number_of(struct recall *recall, const char *sql, const struct value *values)
{
	struct buffer question = { 0 };
	buffer_uleb(&question, (uintptr_t)sql);
	for (int i = dialect_count_values(sql); i > 0; i--) {
		buffer_byte(&question, (uint8_t)values[i].type);
		buffer_sleb(&question, values[i].number);
		buffer_uleb(&question, values[i].bytes.size);
		buffer_append(&question, values[i].bytes.data, values[i].bytes.size);
	}
	size_t number = intern(&recall->questions, buffer_bytes(&question));
	recall->questions.failed |= question.failed;
	buffer_deinit(&question);
	return number;
}

static bool note_query(struct recall *recall, const char *sql)
{
	vector_each(query, &recall->queries)
		if (*query == sql)
			return true;
	return vector_push(&recall->queries, sql);
}

int64_t recall_ask(struct recall *recall, struct db *db, const char *sql,
		   const struct value *values)
{
	size_t number = number_of(recall, sql, values);
	if (!recall->questions.failed && number < recall->answers.count)
		return recall->answers.items[number];
	int64_t answer = rows_first_int(db_start(db, sql, values));
	if (recall->questions.failed || !note_query(recall, sql) ||
	    !vector_push(&recall->answers, answer))
		recall_forget(recall);
	return answer;
}

void recall_heed(struct recall *recall, const char *sql)
{
	_Static_assert(sizeof "INSERT INTO " == sizeof "DELETE FROM ", "the table comes next");
	size_t verb_size = strlen("INSERT INTO ");
	if (strncmp(sql, "INSERT INTO ", verb_size) != 0 &&
	    strncmp(sql, "DELETE FROM ", verb_size) != 0)
		return;
	const char *table = sql + verb_size;
	bool is_named = false;
	vector_each(query, &recall->queries)
		is_named |= memmem(*query, strlen(*query), table, strcspn(table, " ")) != NULL;
	if (is_named)
		recall_forget(recall);
}
