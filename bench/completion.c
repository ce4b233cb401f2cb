/* `completion`: the bash completion script, from the tables of commands and options. */
#include "program.h"

#include <string.h>

/* Bash splits --name=value at the equals sign. Where the function offers nothing, and has not
 * turned the default off, bash completes file names. */
static const char opening[] =
    "# bash completion for p2pbench\n"
    "_p2pbench() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
    "    if [[ $word == = ]]; then\n"
    "        word=\n"
    "    elif [[ $option == = ]]; then\n"
    "        option=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    fi\n"
    "    case \"${COMP_WORDS[1]} $option $word\" in\n";

static const char closing[] =
    "    *) return ;;\n"
    "    esac\n"
    "    compopt +o default 2>/dev/null\n"
    "    local listed=${word%\"${word##*,}\"}\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"$listed\" -W \"$words\" -- \"${word##*,}\")\n"
    "}\n"
    "complete -o default -F _p2pbench p2pbench\n";

static void print_benchmark_names(void)
{
    size_t count = 0;
    const p2pb_benchmark *benchmarks = p2pb_benchmarks(&count);
    for (size_t i = 0; i < count; i++)
        printf(" %s", benchmarks[i].name);
}

static void print_value_case(const struct command *command, const option_row *option)
{
    printf("    '%s --%s '*", command->name, option->name);
    if (option->letter)
        printf(" | '%s -%c '*", command->name, option->letter);
    if (strstr(option->argument, "FILE") || strstr(option->argument, "DIR")) {
        puts(") return ;;");
        return;
    }
    char choices[MAX_HELP_BYTES];
    printf(") words='%s", option_choices(option, command, " ", choices));
    if (option == &option_table[OPTION_BENCH])
        print_benchmark_names();
    puts("' ;;");
}

static void print_command_cases(const struct command *command)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if ((command->options & BIT(id)) && option_table[id].argument)
            print_value_case(command, &option_table[id]);
    printf("    '%s '*%s) words='--help", command->name, command->operands ? "' -'*" : "");
    for (int id = 0; id < OPTION_COUNT; id++)
        if (command->options & BIT(id))
            printf(" --%s", option_table[id].name);
    puts("' ;;");
}

static int execute(const struct request *request, p2pb_error *error)
{
    (void)request, (void)error;
    fputs(opening, stdout);
    printf("    \"$word ${COMP_WORDS[0]} $word\" | 'help help '*) words='help --help --version");
    for (const struct command *const *each = commands; *each; each++)
        printf(" %s", (*each)->name);
    puts("' ;;");
    for (const struct command *const *each = commands; *each; each++)
        print_command_cases(*each);
    fputs(closing, stdout);
    return STATUS_GOOD;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print the bash completion script",
    .details = "To use it in this shell: source <(p2pbench completion)",
    .execute = execute,
};
