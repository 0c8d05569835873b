// Applications note down the URL or the DSN that they report to, and either holds their token. A
// worker knows no token, so it goes by their shape. No state.
#pragma once

// Overwrites such tokens with asterisks.
void mask_keys(char *text);
