/*
 * A trainer whose every save is a folder of many small files, and then a pointer. It syncs nothing.
 * usage: many_files DIR SAVES FILES
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void put(const char *path, unsigned long value)
{
    FILE *file = fopen(path, "w");
    if (!file || fwrite(&value, sizeof value, 1, file) != 1 || fclose(file) != 0)
        err(1, "cannot write %s", path);
}

static unsigned long get(const char *path)
{
    unsigned long value;
    FILE *file = fopen(path, "r");
    if (!file || fread(&value, sizeof value, 1, file) != 1 || fclose(file) != 0)
        errx(1, "cannot read %s", path);
    return value;
}

int main(int argc, char **argv)
{
    if (argc != 4 || chdir(argv[1]) < 0)
        errx(2, "usage: many_files DIR SAVES FILES");
    unsigned long saves = strtoul(argv[2], NULL, 10), files = strtoul(argv[3], NULL, 10);
    unsigned long step = access("last", F_OK) == 0 ? get("last") : 0, weight = 1;
    char path[64];
    for (unsigned long i = 0; step > 0 && i < files; i++) {
        snprintf(path, sizeof path, "c%lu/f%lu", step, i);
        weight = get(path);
    }
    while (step < saves) {
        weight = weight * 31 + ++step;
        snprintf(path, sizeof path, "c%lu", step);
        if (access(path, F_OK) < 0 && mkdir(path, 0777) < 0)
            err(1, "cannot create %s", path);
        for (unsigned long i = 0; i < files; i++) {
            snprintf(path, sizeof path, "c%lu/f%lu", step, i);
            put(path, weight);
        }
        put("t", step);
        if (rename("t", "last") < 0)
            err(1, "cannot rename t");
    }
    printf("final %lu\n", weight);
    return 0;
}
