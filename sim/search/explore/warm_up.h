#pragma once

/* Does once what every role forked from this process would do for itself. Only speed depends on it.
 */
void warm_up(void);
