/* A client built from the installed files alone: runs a task and prints the job's state. */
#include <jobpool_client.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    struct jobpool_error error;
    jobpool *client = jobpool_connect(NULL, &error);
    json_t *job = client ? jobpool_run(client, argv[1], NULL, &error) : NULL;
    puts(job ? json_string_value(json_object_get(job, "state")) : error.message);
    json_decref(job);
    jobpool_close(client);
    return 0;
}
