#include "base/library.h"

#include "base/shortage.h"

#include <dlfcn.h>
#include <errno.h>

bool library_load(const char *soname, const struct library_function *wanted, size_t count,
		  struct error *err)
{
	errno = 0;
	void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL), *found = library;
	for (size_t i = 0; i < count && found; i++) {
		found = dlsym(library, wanted[i].name);
		memcpy(wanted[i].pointer, &found, sizeof found);
	}
	shortage_note_if(!found && errno == ENOMEM);
	return found || error_set(err, ERR_UNSUPPORTED, "%s; install %s", dlerror(), soname);
}
