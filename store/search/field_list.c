#include "store/search/field_list.h"

void field_list_read(struct db *db, void *context)
{
	struct field_list *list = context;
	struct page *page = &list->page;
	list->fields = db_array(db, list->arena, page->limit, sizeof *list->fields);
	if (!list->fields)
		return;
	for (const struct search_field *field = search_fields; field->name; field++)
		if (page->total++ >= page->cursor && page->count < page->limit)
			list->fields[page->count++] = *field;
	for (struct rows rows = db_query(db, "SELECT name FROM annotation_keys ORDER BY name");
	     rows_next(&rows);) {
		const char *key = column_text(&rows, 0) ?: "";
		const struct search_field *namesake = search_field_named(key);
		bool is_listed = namesake && (namesake->kind == FIELD_ANNOTATION ||
					      namesake->kind == FIELD_PRODUCT ||
					      namesake->kind == FIELD_VERSION);
		if (!is_listed && page->total++ >= page->cursor && page->count < page->limit)
			list->fields[page->count++].name = arena_printf(
				list->arena, "%s%s", namesake ? ANNOTATION_PREFIX : "", key);
	}
	int64_t end = page->cursor + (int64_t)page->count;
	page->next = end < page->total ? end : 0;
}
