#include "store/stock.h"

void stock_read(struct db *db, void *stock)
{
	*(struct stock *)stock = (struct stock){
		.crashes = db_int(db, "SELECT sum(kept) FROM crash_groups"),
		.groups = db_int(db, "SELECT count(*) FROM crash_groups WHERE merged_into IS NULL"),
		.symbol_files = db_int(db, "SELECT count(*) FROM symbol_files"),
		.broken_modules = db_int(db, "SELECT count(error) FROM modules"),
	};
}
