/* Finds the tensors in a torch.save pickle by following the shape of its opcodes. Nothing is
 * imported, called or built: a function's name is only ever compared with a few known ones. */
#pragma once
#include "sim/formats/format.h"

/* Names each tensor by the keys that lead to it. */
int pickle_list_tensors(const struct buffer *pickle, part_list *parts, struct error *error);
