#include "daemon/cli/program.h"

#include "daemon/cli/help.h"
#include "daemon/cli/session.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WORD_CODE = 1,
    FIRST_LONG_CODE = 256
};

struct parser {
    const struct cli_option *options[HELP_MAX_OPTIONS];
    struct option longs[HELP_MAX_OPTIONS];
    char letters[2 * HELP_MAX_OPTIONS + 3];
};

static void parser_start(struct parser *parser, const struct cli_command *command) {
    *parser = (struct parser){0};
    help_list_options(command, parser->options);
    /* Options may follow a command's words, but the first word before a command is the command. */
    char *letter = stpcpy(parser->letters, command ? "-:" : "+:");
    for (int i = 0; parser->options[i]; i++) {
        const struct cli_option *option = parser->options[i];
        parser->longs[i] = (struct option){option->name, option->value_name != NULL, NULL,
                                           option->letter ?: FIRST_LONG_CODE + i};
        if (option->letter) {
            *letter++ = option->letter;
            letter = stpcpy(letter, option->value_name ? ":" : "");
        }
    }
    optind = 0;
}

static void take_option(const struct parser *parser, int code, const char *word) {
    for (int i = 0; parser->options[i]; i++) {
        const struct cli_option *option = parser->options[i];
        if (parser->longs[i].val != code)
            continue;
        if (option->each)
            option->each(optarg);
        else
            *option->value = optarg ?: "";
        return;
    }
    cli_fail_usage(code == ':' ? "%s needs a value" : "%s is not a known option", word);
}

/* The words replace the front of argv, which getopt is done with. */
static struct cli_words parse(int argc, char **argv, const struct cli_command *command) {
    struct parser parser;
    struct cli_words line = {argv + 1, 0, -1};
    parser_start(&parser, command);
    int code, at = 1;
    for (; (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1; at = optind)
        if (code == WORD_CODE)
            line.words[line.count++] = optarg;
        else
            take_option(&parser, code, argv[at]);
    if (optind > at)
        line.before_dashes = line.count;
    while (optind < argc)
        line.words[line.count++] = argv[optind++];
    return line;
}

static const struct cli_command *command_named(const char *name) {
    const struct cli_command *command = help_find_command(name);
    if (!command)
        cli_fail_usage("'%s' is not a command", name);
    return command;
}

static int dispatch(int argc, char **argv) {
    struct cli_words line = parse(argc, argv, NULL);
    if (line.count && strcmp(line.words[0], "help") == 0) {
        help_print(line.count > 1 ? command_named(line.words[1]) : NULL);
        return STATUS_OK;
    }
    if (line.count) {
        cli.command = command_named(line.words[0]);
        line = parse(line.count, line.words, cli.command);
    }
    if (help_version_wanted) {
        printf("%s %s\n", cli.program->name, JOBPOOL_VERSION);
        return STATUS_OK;
    }
    if (help_wanted) {
        help_print(cli.command);
        return STATUS_OK;
    }
    const struct cli_command *command = cli.command ?: cli.program->default_command;
    if (!command)
        cli_fail_usage("name a command");
    if (line.count && !command->usage)
        cli_fail_usage("%s takes no arguments, but was given '%s'", command->name, line.words[0]);
    return command->run(&line);
}

/* With stdout closed, the socket would take its number and receive what was meant to be printed.
 * A read-only stand-in keeps such writes failing. */
static void fill_standard_descriptors(void) {
    struct pollfd standard[] = {{.fd = 0}, {.fd = 1}, {.fd = 2}};
    poll(standard, ARRAY_SIZE(standard), 0);
    for (size_t i = 0; i < ARRAY_SIZE(standard); i++)
        if (standard[i].revents & POLLNVAL && open("/dev/null", O_RDONLY) < 0)
            _exit(STATUS_OTHER);
}

int cli_main(int argc, char **argv, const struct cli_program *program) {
    cli.program = program;
    fill_standard_descriptors();
    json_set_alloc_funcs(xmalloc, free);
    json_object_seed(arc4random()); /* one system call, where jansson's own way takes three */

    int status = dispatch(argc, argv);
    jobpool_close(cli.client);
    if (!cli_flush()) {
        cli_warn("cannot write to standard output: %s", strerror(errno));
        return status ?: STATUS_OTHER;
    }
    return status;
}
