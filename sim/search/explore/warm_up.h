#pragma once

/* Does the setup that each forked role would otherwise repeat. Only speed depends on it. */
void warm_up(void);
