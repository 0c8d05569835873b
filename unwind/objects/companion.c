#include "unwind/objects/companion.h"

enum symbol_form form_of_object(const struct object *object)
{
	if (object->end != 0)
		return FORM_ELF;
	if (object_section(object, ".debug_cu_index"))
		return FORM_DWP;
	return object_section(object, ".debug_info.dwo") ? FORM_DWO : FORM_ELF;
}
