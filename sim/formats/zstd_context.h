/* Decompressing zstd in bounded memory, whatever window a frame asks for. */
#pragma once
#include <stdbool.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "runtime/base/alloc.h"

/* That is 32 MiB. The usual levels of compression need at most 8. */
enum { ZSTD_LARGEST_WINDOW_LOG = 25 };

static inline ZSTD_DCtx *zstd_context_create(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context ||
        ZSTD_isError(ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW_LOG)))
        die("out of memory");
    return context;
}

static inline bool zstd_needs_too_much(size_t status)
{
    return ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge;
}
