// What the analysis makes of a crash, and its members in the report. It lives in the snapshot's
// arena.
#pragma once

#include "unwind/analysis/diagnosis.h"
#include "unwind/analysis/signature.h"
#include "unwind/report/annotations.h"

struct findings {
	const struct grouping_rules *rules; // that they were made by; borrowed
	struct calls calls;
	struct diagnosis diagnosis; // with any keys in its message masked
	struct signature signature;
};

void findings_make(struct findings *findings, const struct snapshot *snapshot,
		   const struct stack *stacks, const struct grouping_rules *rules,
		   struct annotation_set annotations);

// Writes `signature`, `diagnosis` and `signature_frames` into the open object.
void findings_write(struct json_writer *w, const struct findings *findings);
