/* Finds the tensors in a torch.save pickle by following the shape of its opcodes. Nothing is
 * imported, called or built: a function's name is only ever compared with a few known ones. */
#pragma once
#include "runtime/base/buffer.h"
#include "sim/inspect/survey.h"

/* Names each tensor by the keys that lead to it, after `prefix`. */
int pickle_list_tensors(const struct buffer *pickle, const char *prefix,
                        struct found_checkpoint *checkpoint, struct error *error);
