#include "unwind/walk/platform.h"

#include "base/text.h"

#include <strings.h>

static const char *const windows_modules[] = { "ntdll.dll", "kernel32.dll", NULL };
static const char *const apple_modules[] = {
	"dyld",
	"libdyld.dylib",
	"libsystem_pthread.dylib",
	"libsystem_c.dylib",
	"libSystem.B.dylib",
	NULL,
};

#define WINDOWS SYSTEM_WINDOWS, .address_bits = 47, .first_modules = windows_modules

// The first that fits is taken, and the last fits all.
static const struct platform platforms[] = {
	{ SYSTEM_LINUX, .has_linux_signals = true, .address_bits = 39 },
	{ WINDOWS, .arch = &arch_amd64, .seldom_keeps_records = true,
	  .only_leaves_lack_rules = true, .blind_scan_alignment = 16 },
	{ WINDOWS, .arch = &arch_x86, .blind_scan_alignment = 4 },
	{ WINDOWS },
	{ SYSTEM_APPLE, .address_bits = 36, .first_modules = apple_modules,
	  .keeps_frame_records = true },
	{ SYSTEM_OTHER, .address_bits = 39 },
};

const struct platform *platform_of(const struct snapshot *snapshot)
{
	const struct platform *p = platforms;
	while (p < platforms + COUNT_OF(platforms) - 1 &&
	       (p->system != snapshot->system || (p->arch && p->arch != snapshot->arch)))
		p++;
	return p;
}

bool platform_starts_threads_in(const struct platform *platform, const struct module *module)
{
	for (const char *const *name = platform->first_modules; module && name && *name; name++)
		if (strcasecmp(text_base_name(module->path), *name) == 0)
			return true;
	return false;
}
