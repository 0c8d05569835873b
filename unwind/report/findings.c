#include "unwind/report/findings.h"

#include "unwind/report/key_mask.h"

// Where Crashpad on Android, Chromium and Firefox put the message that a process died with.
static const char *reported_message(struct annotation_set set)
{
	static const char *const keys[] = { "abort_message", "LOG_FATAL", "MozCrashReason" };
	const char *message = NULL;
	for (size_t i = 0; i < COUNT_OF(keys) && !message; i++)
		message = annotation_find(set.items, set.count, keys[i]);
	return message;
}

void findings_make(struct findings *f, const struct snapshot *s, const struct stack *stacks,
		   const struct grouping_rules *rules, struct annotation_set annotations)
{
	f->rules = rules;
	f->calls = calls_of(s, stacks, rules);
	struct delivery delivery = delivery_of(s, &f->calls);
	f->diagnosis = diagnose(s, &f->calls, &delivery, reported_message(annotations));
	signature_make(&f->signature, s, &f->calls, &delivery, f->diagnosis.cause);
	if (f->diagnosis.message) {
		char *masked = arena_copy(s->arena, f->diagnosis.message,
					  strlen(f->diagnosis.message) + 1);
		if (masked)
			mask_keys(masked);
		f->diagnosis.message = masked;
	}
}

static void write_diagnosis(struct json_writer *w, const struct diagnosis *diagnosis)
{
	if (diagnosis->cause == CAUSE_UNKNOWN && !diagnosis->message) {
		jw_null(w, "diagnosis");
		return;
	}
	jw_object(w, "diagnosis");
	jw_string(w, "kind", cause_name(diagnosis->cause));
	jw_string(w, "summary", diagnosis->summary);
	jw_string(w, "message", diagnosis->message);
	jw_end_object(w);
}

static void write_rule(struct json_writer *w, const struct grouping_rule *rule)
{
	if (!rule)
		return;
	jw_object(w, "rule");
	jw_string(w, "action", action_name(rule->action));
	jw_text(w, rule->is_for_module ? "module" : "function", rule->pattern);
	jw_string(w, "source", rule->is_built_in ? "built_in" : "operator");
	jw_uint(w, "line", rule->line);
	jw_end_object(w);
}

void findings_write(struct json_writer *w, const struct findings *f)
{
	jw_string(w, "signature", f->signature.text);
	write_diagnosis(w, &f->diagnosis);
	jw_array(w, "signature_frames");
	for (size_t i = 0; i < f->signature.verdict_count; i++) {
		const struct call_verdict *verdict = &f->signature.verdicts[i];
		jw_object(w, NULL);
		if (verdict->call->is_trace)
			jw_null(w, "frame");
		else
			jw_uint(w, "frame",
				(uint64_t)(verdict->call->frame - f->calls.stack->frames));
		jw_string(w, "name", verdict->name);
		jw_bool(w, "used", reason_is_use(verdict->reason));
		jw_string(w, "reason", reason_name(verdict->reason));
		write_rule(w, verdict->call->callee->rule);
		jw_end_object(w);
	}
	jw_end_array(w);
}
