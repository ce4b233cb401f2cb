#include "program.h"
#include "supervisor.h"

static int probe(const void *context, p2pb_error *error)
{
    (void)context;
    p2pb_run *run = probe_in_worker(true, error);
    if (!run)
        return -1;
    p2pb_probe_runtime(run);
    return worker_send_run(run, error);
}

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_run *run = request->operand_count
                        ? load_operand(request, error)
                        : supervise_probe(probe, request->timeout_seconds, error);
    if (!run)
        return -1;
    return print_and_destroy(request, run, p2pb_print_info, error);
}

const struct command info_command = {
    .name = "info",
    .operands = "[RUN]",
    .maximum_operands = 1,
    .summary = "Describe the CUDA runtime and the devices",
    .details = "Without RUN it describes this machine. If CUDA cannot start, it says why and lists "
               "the host's memory nodes.",
    .options = BIT(OPTION_PROBE_TIMEOUT) | BIT(OPTION_FORMAT),
    .formats = TABLE_FORMATS,
    .execute = execute,
};
