#include "program.h"

static int execute(const struct request *request, p2pb_error *error)
{
    return p2pb_print_benchmarks(&request->output, error);
}

const struct command list_command = {
    .name = "list",
    .summary = "List the benchmarks, and what each measures",
    .details = "Any of these names, or a glob over them, can be given to `run --bench'.",
    .options = BIT(OPTION_FORMAT),
    .formats = TABLE_FORMATS,
    .execute = execute,
};
