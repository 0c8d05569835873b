#pragma once

#define OPEN_SENDER "" // everyone who comes in by --open-submit
