// Tells systemd that the server is listening, if systemd has asked to be told.
#pragma once

void readiness_announce(void);
