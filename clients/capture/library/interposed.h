// Until the library is installed, the functions that it interposes do only what libc's do.
#pragma once

// Any thread may call these.
void interposed_engage(void);
// Once it is known whether the environment asks for the library.
void interposed_finish_loading(void);
