/* Whether a resume depends on the order of a Python set (sim/target/real/set_order.h). */
#pragma once
#include "sim/search/crashtest/group.h"

struct order_test {
    size_t state;
    int failing_seed;  /* 0 unless the state fails with this seed, and not in some other order */
    bool is_unsettled; /* it fails with reversed sets, and with no seed that was tried */
};

/* Tries a whole save in other orders, after sweep_begin. */
int set_orders_try(struct resume_sweep *sweep, struct order_test *test, struct error *error);
/* Says so in the finding that this explains. */
void set_orders_explain(const struct resume_sweep *sweep, const struct order_test *test,
                        crash_findings *found);
