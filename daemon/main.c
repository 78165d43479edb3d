#include "daemon/daemon.h"
#include "daemon/runner/runner.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

static const char usage[] =
    "Usage: jobpoold [--config FILE] [--check]\n"
    "\n"
    "Runs the jobs that clients submit, and stays in the foreground.\n"
    "\n"
    "  -c, --config FILE  the config; by default /etc/jobpool/jobpool.yaml for root,\n"
    "                     and ~/.config/jobpool/jobpool.yaml for other users\n"
    "      --check        print the effective config, explain its traps, and exit\n"
    "  -h, --help         print this help\n"
    "      --version      print the version\n"
    "\n"
    "SIGTERM or SIGINT stops it once its jobs have drained. A second one, or SIGQUIT,\n"
    "ends the running jobs too. SIGHUP reloads the config and reopens the error log.\n";

/* Otherwise a socket or the store could get the number of a closed stderr. */
static void occupy_standard_descriptors(void) {
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int check(const struct config *config) {
    AUTO_BUFFER struct buffer text = {0}, warnings = {0};
    config_print(config, &text);
    bool printed = fputs(buffer_text(&text), stdout) >= 0 && fflush(stdout) == 0;
    daemon_warn_of_traps(config, &warnings);
    return printed ? EXIT_SUCCESS : EX_IOERR;
}

static int load_and_run(const char *path, bool only_check) {
    AUTO_FREE char *default_path = path ? NULL : config_default_path();
    AUTO_BUFFER struct buffer error = {0};
    struct config *config = config_load(path ?: default_path, &error);
    if (!config) {
        service_failed_to_start(buffer_text(&error));
        return EX_CONFIG;
    }
    int status = only_check ? check(config) : daemon_run(config);
    config_unref(config);
    return status;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"check", no_argument, NULL, 'k'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    runner_main_if_asked(argc, argv);
    occupy_standard_descriptors();
    server_set_up_json();

    const char *path = NULL;
    bool only_check = false;
    int option;
    while ((option = getopt_long(argc, argv, "c:h", options, NULL)) == 'c' || option == 'k') {
        path = option == 'c' ? optarg : path;
        only_check |= option == 'k';
    }
    if (option == 'h' || option == 'V') {
        fputs(option == 'h' ? usage : "jobpoold " JOBPOOL_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (option == -1 && optind == argc)
        return load_and_run(path, only_check);
    if (option == -1)
        fprintf(stderr, "jobpoold: unexpected argument '%s'\n", argv[optind]);
    fputs("Try 'jobpoold --help'.\n", stderr);
    return EX_USAGE;
}
