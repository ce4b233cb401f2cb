#include "program.h"

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_run *run = load_operand(request, error);
    return run ? print_and_destroy(request, run, p2pb_print_cells, error) : -1;
}

const struct command show_command = {
    .name = "show",
    .operands = "[RUN]",
    .maximum_operands = 1,
    .summary = "Show every cell of a run",
    .details = NEWEST_BY_DEFAULT,
    .options = BIT(OPTION_FORMAT),
    .formats = TABLE_FORMATS | BIT(P2PB_FORMAT_PROMETHEUS),
    .execute = execute,
};
