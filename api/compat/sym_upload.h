// What the two protocols of Breakpad's sym_upload share.
#pragma once

#include "api/route.h"
#include "store/jobs/upload.h"

// Answers an upload that has succeeded, at least in part.
void answer_sym_upload(struct call *call, const struct symbol_upload *upload);
