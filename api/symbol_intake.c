#include "api/symbol_intake.h"

#include "base/text.h"
#include "store/blobs/spool_copy.h"

#define MAX_NAME_SIZE 255

bool symbol_word(const char *what, const char *text, const char **word, struct error *err)
{
	*word = text && *text ? text : NULL;
	return !*word || utf8_length(text) <= MAX_SYMBOL_WORD ||
	       error_set(err, ERR_INVALID, "%s must have at most %d characters", what,
			 MAX_SYMBOL_WORD);
}

bool symbol_name(const char *what, const char *path, const char **name, struct error *err)
{
	const char *base = text_base_name(path ?: "");
	*name = *base ? base : "unnamed";
	return strlen(base) <= MAX_NAME_SIZE ||
	       error_set(err, ERR_INVALID, "%s must be a file's name, of at most %d bytes", what,
			 MAX_NAME_SIZE);
}

struct size_limit symbol_size_limit(const struct store *store)
{
	return (struct size_limit){ .size = store->settings.max_symbol_size,
				    .what = "a symbol file",
				    .flag = "--max-symbol-size" };
}

void symbol_body_open(struct call *call, struct spool *spool)
{
	*spool = spool_in(&call->store->folder, 0);
	call->body = (struct body){ .sink = spool_sink,
				    .context = spool,
				    .limit = symbol_size_limit(call->store) };
}
