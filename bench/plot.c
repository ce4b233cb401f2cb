#include "program.h"

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_run *run = load_operand(request, error);
    int status = -1;
    if (run && p2pb_plot(run, request->out, request->image_format, stdout, error) == 0)
        status = (int)status_of_log(run);
    p2pb_run_destroy(run);
    return status;
}

const struct command plot_command = {
    .name = "plot",
    .operands = "[RUN]",
    .maximum_operands = 1,
    .summary = "Draw a run's heat maps, curves and topology",
    .details = "It needs gnuplot, leaves the script and data beside each picture, and prints the "
               "pictures' paths. " NEWEST_BY_DEFAULT,
    .options = BIT(OPTION_OUT_PLOTS) | BIT(OPTION_IMAGE_FORMAT),
    .required = BIT(OPTION_OUT_PLOTS),
    .execute = execute,
};
