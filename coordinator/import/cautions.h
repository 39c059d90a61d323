/* What makes a user's data test less than the user may think. Each is a note, not an error, since
 * such data are sometimes meant. */
#pragma once

#include "coordinator/import/operands.h"

/* Returns the notes for a file that is given to `op` as each of `dtypes`, ending with NULL. */
GStrv cautions_of_operand(const struct operand_blob *blob, const struct op_spec *op,
                          const struct setting *dtypes);
