#include "daemon/cli/help.h"

#include "daemon/cli/session.h"

#include <assert.h>
#include <stdio.h>

const char *help_wanted, *help_version_wanted;

static const struct cli_option common_options[] = {
    {"json", .help = "print JSON, one value on each line", .value = &cli.json},
    {"help", 'h', .help = "show this help", .value = &help_wanted},
    {"version", 'V', .help = "show the version", .value = &help_version_wanted},
    {0},
};

void help_list_options(const struct cli_command *command,
                       const struct cli_option *options[HELP_MAX_OPTIONS]) {
    const struct cli_option *groups[] = {command ? command->options[0] : NULL,
                                         command ? command->options[1] : NULL, cli.program->options,
                                         common_options};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        for (const struct cli_option *option = groups[i]; option && option->name; option++) {
            assert(count + 1 < HELP_MAX_OPTIONS);
            options[count++] = option;
        }
    options[count] = NULL;
}

const struct cli_command *help_find_command(const char *name) {
    const struct cli_command *const *command = cli.program->commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static void print_options(const struct cli_command *command) {
    const struct cli_option *options[HELP_MAX_OPTIONS];
    help_list_options(command, options);
    puts("\nOptions:");
    for (const struct cli_option **at = options; *at; at++) {
        const struct cli_option *option = *at;
        char letter[] = {'-', option->letter, ',', '\0'};
        AUTO_FREE char *form = xasprintf("%s %s", option->name, option->value_name ?: "");
        printf("  %3s --%-17s %s\n", option->letter ? letter : "", form, option->help);
    }
}

static void print_program(void) {
    const struct cli_program *program = cli.program;
    printf("Usage: %s COMMAND [OPTION...] [ARGUMENT...]\n\n%s\n\nCommands:\n", program->name,
           program->summary);
    for (const struct cli_command *const *command = program->commands; *command; command++)
        if ((*command)->summary)
            printf("  %-10s %s\n", (*command)->name, (*command)->summary);
    print_options(NULL);
    printf("\nExit status:\n"
           "  0, 1...  the job's own; with several jobs, 1 if any did not succeed\n"
           "  64       bad usage or arguments\n"
           "  69       no daemon\n"
           "  75       the job will never run, so it is safe to send again\n"
           "  77       forbidden\n"
           "  124      the job, or the wait for it, timed out\n"
           "  125      anything else, such as a cancelled job or output cut short\n"
           "  128+N    signal N ended the job\n"
           "\n'%s COMMAND --help' describes a command.\n",
           program->name);
}

void help_print(const struct cli_command *command) {
    if (!command) {
        print_program();
        return;
    }
    printf("Usage: %s %s [OPTION...]%s%s\n\n%s\n", cli.program->name, command->name,
           command->usage ? " " : "", command->usage ?: "", command->summary ?: "");
    if (command->details)
        printf("\n%s\n", command->details);
    print_options(command);
}
