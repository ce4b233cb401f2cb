/* `manual`: the man page, from the tables of commands and options. */
#include "program.h"

/* Prints text as roff must have it for options and quotes to be copied from the page. */
static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'' || *text == '`')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
}

static void print_line(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text);
    puts(after);
}

static void print_option(const option_row *option, const struct command *command)
{
    fputs(".TP\n", stdout);
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    print_escaped(option->name);
    print_line(option->argument ? "\\fR=\\fI" : "", option->argument ? option->argument : "",
               "\\fR");
    char help[MAX_HELP_BYTES];
    print_line("", option_help(option, command, help), ".");
}

static void print_command(const struct command *command)
{
    printf(".SS p2pbench %s%s%s\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "");
    print_line("", command->summary, ".");
    print_line("", command->details, "");
    for (int id = 0; id < OPTION_COUNT; id++)
        if (command->options & BIT(id))
            print_option(&option_table[id], command);
}

static int execute(const struct request *request, p2pb_error *error)
{
    (void)request, (void)error;
    printf(".TH P2PBENCH 1 \"\" \"p2pbench %s\" \"User Commands\"\n.nh\n.ad l\n", p2pb_version());
    print_line(".SH NAME\np2pbench \\- ", program_summary, "");
    puts(
        ".SH SYNOPSIS\n\\fBp2pbench\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] [\\fIARGUMENT\\fR...]");
    print_line(".SH DESCRIPTION\n",
               "p2pbench measures bandwidth, latency and atomics between every pair of devices in "
               "a node, checks that the data arrives intact, and says whether the figures are what "
               "the hardware should give. Results go to standard output; progress and messages go "
               "to standard error. Every command takes --help.",
               "");
    print_line(".PP\n", run_operand_help, "");
    puts(".SH COMMANDS");
    for (const struct command *const *each = commands; *each; each++)
        print_command(*each);
    print_line(".SH EXIT STATUS\n", exit_status_help, "");
    puts(".SH ENVIRONMENT\n"
         ".TP\n.B NO_COLOR\nIf it is set and not empty, nothing is printed in colour.\n"
         ".TP\n.B CUDA_VISIBLE_DEVICES\nWhich GPUs are seen, and the order that numbers them.\n"
         ".SH SEE ALSO\n.BR nvidia\\-smi (1),\n.BR lstopo (1),\n.BR gnuplot (1)");
    return STATUS_GOOD;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the man page",
    .details = "To read it: p2pbench manual | man -l -",
    .execute = execute,
};
