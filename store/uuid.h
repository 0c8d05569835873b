// UUIDs in their usual text form, in lower case. No state.
#pragma once

#include "base/bytes.h"

struct uuid {
	char text[37];
};

struct uuid uuid_random(void);
// Accepts either case.
bool uuid_parse(struct bytes text, struct uuid *uuid);
