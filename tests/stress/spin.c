/* Preloaded, it makes a worker spin as it computes its first loss. */
#include <math.h>

double log(double x)
{
    for (volatile double forever = x;;)
        forever = forever + 1;
}
