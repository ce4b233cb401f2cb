/* Reads the command line with argp: first the command's name, then its rows of the option table. */
#include "program.h"

#include <argp.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_LONG_KEY = UCHAR_MAX + 1 };

static int key_of(int id)
{
    return option_table[id].letter ? option_table[id].letter : FIRST_LONG_KEY + id;
}

static void check_request(const struct request *request, const struct argp_state *state)
{
    const struct command *command = request->command;
    if (request->operand_count < command->minimum_operands)
        argp_error(state, "it needs %s", command->operands);
    if (request->operand_count > command->maximum_operands)
        argp_error(state, "unexpected argument '%s'", request->operands[command->maximum_operands]);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (command->required & ~request->given & BIT(id))
            argp_error(state, "it needs --%s %s", option_table[id].name, option_table[id].argument);
}

static void take_option(struct request *request, int id, char *text, const struct argp_state *state)
{
    const option_row *option = &option_table[id];
    p2pb_error error = {0};
    if (option->argument && !*text)
        argp_error(state, "--%s: the value is empty", option->name);
    if (option->parse(request, option, text, &error) < 0)
        argp_error(state, "--%s: %s", option->name, error.message);
    request->given |= BIT(id);
}

static error_t take_command_word(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;
    for (int id = 0; id < OPTION_COUNT; id++) {
        if ((request->command->options & BIT(id)) && key == key_of(id)) {
            take_option(request, id, text, state);
            return 0;
        }
    }
    if (key == ARGP_KEY_ARGS) {
        request->operands = state->argv + state->next;
        request->operand_count = state->argc - state->next;
        return 0;
    }
    if (key == ARGP_KEY_END)
        check_request(request, state);
    return ARGP_ERR_UNKNOWN;
}

/* `argv` starts at the command's name. */
static void parse_command(int argc, char **argv, struct request *request)
{
    const struct command *command = request->command;
    struct argp_option rows[OPTION_COUNT + 1] = {0};
    char help[OPTION_COUNT][MAX_HELP_BYTES];
    for (int id = 0, count = 0; id < OPTION_COUNT; id++) {
        const option_row *option = &option_table[id];
        if (command->options & BIT(id))
            rows[count++] = (struct argp_option){.name = option->name,
                                                 .key = key_of(id),
                                                 .arg = option->argument,
                                                 .doc = option_help(option, command, help[id]),
                                                 .group = 1};
    }
    char about[4 * MAX_HELP_BYTES];
    const bool takes_run = command->operands && strstr(command->operands, "[RUN]");
    snprintf(about, sizeof about, "%s.\v%s%s%s", command->summary, command->details,
             takes_run ? "\n\n" : "", takes_run ? run_operand_help : "");
    static char name[MAX_HELP_BYTES];
    snprintf(name, sizeof name, "p2pbench %s", command->name);
    argv[0] = name;

    const struct argp parser = {.options = command->options ? rows : NULL,
                                .parser = take_command_word,
                                .args_doc = command->operands,
                                .doc = about};
    argp_parse(&parser, argc, argv, 0, NULL, request);
}

static const struct command *find_command(const char *name, const struct argp_state *state)
{
    for (const struct command *const *each = commands; *each; each++)
        if (strcmp(name, (*each)->name) == 0)
            return *each;
    argp_error(state, "there is no command '%s'", name);
    return NULL;
}

/* `p2pbench help [COMMAND]` is `p2pbench [COMMAND] --help`. */
static void give_help(struct argp_state *state, struct request *request)
{
    if (state->next == state->argc)
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    request->command = find_command(state->argv[state->next], state);
    parse_command(2, (char *[]){NULL, "--help", NULL}, request);
}

static error_t take_first_word(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr,
                        (ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK) | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    if (strcmp(text, "help") == 0)
        give_help(state, request);
    request->command = find_command(text, state);
    parse_command(state->argc - state->next + 1, state->argv + state->next - 1, request);
    state->next = state->argc;
    return 0;
}

/* argp frees the text that this returns. */
static char *add_command_list(int key, const char *text, void *input)
{
    (void)input;
    char *help = NULL;
    size_t length = 0;
    FILE *stream = key == ARGP_KEY_HELP_PRE_DOC ? open_memstream(&help, &length) : NULL;
    if (!stream)
        return (char *)text;
    fprintf(stream, "%s.\n\nCommands:", program_summary);
    for (const struct command *const *each = commands; *each; each++)
        fprintf(stream, "\n  %-11s %s", (*each)->name, (*each)->summary);
    fclose(stream);
    return help;
}

static void print_version(FILE *stream, struct argp_state *state)
{
    (void)state;
    fprintf(stream, "p2pbench %s\n", p2pb_version());
}

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && is_terminal(STDOUT_FILENO);
}

void parse_command_line(int argc, char **argv, struct request *request)
{
    char about[2 * MAX_HELP_BYTES];
    snprintf(about, sizeof about,
             "%s.\vStart with `p2pbench run'. `p2pbench COMMAND --help' has a command's "
             "options.\n\nExit status: %s",
             program_summary, exit_status_help);
    const struct argp parser = {.parser = take_first_word,
                                .args_doc = "COMMAND [ARGUMENT...]",
                                .doc = about,
                                .help_filter = add_command_list};
    argp_err_exit_status = STATUS_BAD_INPUT;
    argp_program_version_hook = print_version;
    argv[0] = "p2pbench";

    request->plan.profile = P2PB_STANDARD;
    request->output.stream = stdout;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, request);
    request->output.colour = request->output.format == P2PB_FORMAT_TEXT && wants_colour();
    request->plan.benchmarks = *request->benchmarks ? request->benchmarks : NULL;
    request->plan.devices = *request->devices ? request->devices : NULL;
}
