// What lies beside a snapshot in a backlog, where Crashpad, Firefox, systemd or `unspool export`
// left it. Safe from any thread.
//
//	attachments/STEM/NAME	   attachments; for Crashpad, one folder further up
//	STEM.extra		   Firefox's annotations, and STEM.memory.json.gz
//	STEM.report.json	   an exported report
#pragma once

#include "base/vector.h"
#include "unwind/include/engine.h"

#define EXPORTED_REPORT_SUFFIX ".report.json"
#define ATTACHMENTS_FOLDER "attachments"

struct sidecar_file {
	const char *name, *path;
};

// Strings live in the arena that they were read with.
struct sidecars {
	VECTOR(struct annotation) annotations;
	VECTOR(struct sidecar_file) attachments;
	int64_t time;	       // Unix seconds, or 0
	const char *former_id; // on the server that it was exported from, or NULL
};

// Fails if one is there and cannot be read. Release them either way.
bool sidecars_read(struct sidecars *sidecars, const char *snapshot_path, struct arena *arena,
		   struct error *err);
void sidecars_deinit(struct sidecars *sidecars);

// A path's base name without its suffixes, if they are a snapshot's: ".dmp", ".core.zst".
struct bytes snapshot_stem(const char *path);
// The stem of the snapshot that a file would belong to, to judge by its path; or nothing.
struct bytes sidecar_owner(const char *path);

// A stranger's name for a crash's `number`th attachment, as a file name that is safe and unique.
const char *attachment_file_name(struct arena *arena, const char *name, size_t number);
// Whether it has the shape of a UUID, which makes it safe in a path.
bool is_crash_id(struct bytes text);
