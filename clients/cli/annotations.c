#include "clients/cli/annotations.h"

#include "unwind/include/engine.h"

struct bytes annotation_key(const char *annotation)
{
	return (struct bytes){ (const uint8_t *)annotation, strcspn(annotation, "=") };
}

const char *annotation_value(const char *annotation)
{
	return annotation + annotation_key(annotation).size + 1;
}

void annotations_check(const struct usage *usage, const string_list *annotations)
{
	if (annotations->count > UNSPOOL_MAX_ANNOTATIONS)
		usage_fail(usage, "a crash can have at most %d annotations",
			   UNSPOOL_MAX_ANNOTATIONS);
	vector_each(annotation, annotations) {
		if (**annotation == '=' || !strchr(*annotation, '='))
			usage_fail(usage, "--annotate takes KEY=VALUE, not '%s'", *annotation);
		if (strlen(*annotation) > UNSPOOL_MAX_ANNOTATION_SIZE)
			usage_fail(usage, "the annotation '%.20s...' is longer than %d KiB",
				   *annotation, (int)(UNSPOOL_MAX_ANNOTATION_SIZE / KIB));
	}
}
