#include "clients/cli/explanation.h"

#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#define MAX_NAME_WIDTH 44

static const char *reason_in_words(const char *reason)
{
	static const char *const reasons[][2] = {
		{ "machinery", "it only delivers the crash" },
		{ "called_by_machinery", "it was called in delivering the crash" },
		{ "signal_handler", "it handles a signal that arrived beneath it" },
		{ "helper", "it is a generic helper" },
		{ "no_module", "it is in no module" },
		{ "outside_recursion", "it is no part of the recursion" },
		{ "culprit", "it is the first that can be to blame" },
		{ "prefix", "it is named along with its caller" },
		{ "recursion", "it is part of the recursion" },
		{ "path", "without names, only the path tells bugs apart" },
		{ "last_resort", "there is no better frame" },
	};
	for (size_t i = 0; i < COUNT_OF(reasons); i++)
		if (strcmp(reason, reasons[i][0]) == 0)
			return reasons[i][1];
	return reason;
}

static void print_rule(const json_t *rule)
{
	const char *module = member_text(rule, "module");
	bool is_built_in = strcmp(member_text(rule, "source") ?: "", "built_in") == 0;
	print(STYLE_FAINT, "  (%s %s%s, line %jd of %s rules)", member_text(rule, "action") ?: "",
	      module ? "module:" : "", module ?: member_text(rule, "function") ?: "",
	      member_number(rule, "line"), is_built_in ? "the built-in" : "the operator's");
}

void print_explanation(const json_t *report)
{
	const json_t *verdicts = json_object_get(report, "signature_frames"), *verdict;
	size_t i, width = 0;
	json_array_foreach(verdicts, i, verdict)
		width = max_u64(width, utf8_length(member_text(verdict, "name") ?: ""));
	end_line();
	print(STYLE_STRONG, "Why the signature is %s", member_text(report, "signature") ?: "");
	end_line();
	if (!verdicts) {
		print(STYLE_PLAIN, "  This report is from an older release, and does not say.");
		end_line();
	}
	json_array_foreach(verdicts, i, verdict) {
		bool is_used = json_is_true(json_object_get(verdict, "used"));
		if (json_is_integer(json_object_get(verdict, "frame")))
			print(STYLE_FAINT, "%4jd  ", member_number(verdict, "frame"));
		else
			print(STYLE_FAINT, "   ?  ");
		print(is_used ? STYLE_STRONG : STYLE_PLAIN, "%-*s  %s: %s",
		      (int)min_u64(width, MAX_NAME_WIDTH), member_text(verdict, "name") ?: "",
		      is_used ? "used" : "passed over",
		      reason_in_words(member_text(verdict, "reason") ?: ""));
		if (json_object_get(verdict, "rule"))
			print_rule(json_object_get(verdict, "rule"));
		end_line();
	}
}
