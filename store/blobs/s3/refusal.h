// What S3's errors mean: whether to try again, and what the operator can do. No state.
#pragma once

#include "store/blobs/s3/request.h"

// `error` is what the reply's <Error> holds, if it has one. Sets the reply's `code` and
// `is_transient`, and returns false.
bool s3_explain_refusal(const struct bucket *bucket, const struct s3_request *request,
			struct s3_reply *reply, struct bytes error, struct arena *arena,
			struct error *err);
// A server's text as a message may hold it: short, printable, and without the credentials.
const char *s3_quote(struct arena *arena, const struct s3_settings *settings, const char *text);
