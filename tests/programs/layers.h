#pragma once

void library_each(void (*visit)(int), int count);
