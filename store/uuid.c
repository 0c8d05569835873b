#include "store/uuid.h"

#include <ctype.h>
#include <stdlib.h>

// Version 4: x is any hex digit, and y one of 8, 9, a and b.
static const char shape[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";

struct uuid uuid_random(void)
{
	struct uuid uuid;
	arc4random_buf(&uuid, sizeof uuid);
	for (size_t i = 0; i < sizeof shape; i++) {
		if (shape[i] == 'x')
			uuid.text[i] = "0123456789abcdef"[uuid.text[i] & 15];
		else if (shape[i] == 'y')
			uuid.text[i] = "89ab"[uuid.text[i] & 3];
		else
			uuid.text[i] = shape[i];
	}
	return uuid;
}

bool uuid_parse(struct bytes text, struct uuid *uuid)
{
	*uuid = (struct uuid){ 0 };
	if (text.size != strlen(shape))
		return false;
	for (size_t i = 0; i < text.size; i++) {
		if (shape[i] == '-' ? text.data[i] != '-' : !isxdigit(text.data[i]))
			return false;
		uuid->text[i] = (char)tolower(text.data[i]);
	}
	return true;
}
