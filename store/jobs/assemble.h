// Joins the chunks of an assembly (see store/assemblies.h), and admits the file.
#pragma once

#include "store/jobs/lanes.h"

job_function assemble_job;
