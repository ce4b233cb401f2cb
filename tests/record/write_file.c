#include "support/command.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <p2pbench/store.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void enter_scratch(void)
{
    command_scratch();
}

TestSuite(write_file, .init = enter_scratch);

/* The text "refuse" makes it fail half way, "die" kills it there, and "race" lets another writer
 * take the name "out" first. */
static int write_text(FILE *stream, const void *text, p2pb_error *error)
{
    fputs(text, stream);
    fflush(stream);
    if (strcmp(text, "die") == 0)
        raise(SIGKILL);
    if (strcmp(text, "race") == 0)
        command_write_file("out", "rival");
    return strcmp(text, "refuse") == 0 ? p2pb_fail(error, P2PB_BAD_INPUT, "refused") : 0;
}

static void expect_only(const char *text)
{
    cr_assert_str_eq(command_read_file("out"), text);
    cr_assert_eq(command_find_files(".p2pbench-*", NULL), 0);
}

Test(write_file, replaces_only_when_asked)
{
    cr_assert_eq(p2pb_write_file("out", false, write_text, "first", NULL), 0);
    cr_assert(p2pb_write_file("out", false, write_text, "second", NULL) == -1 && errno == EEXIST);
    expect_only("first");
    cr_assert_eq(p2pb_write_file("out", true, write_text, "third", NULL), 0);
    expect_only("third");
}

Test(write_file, keeps_a_file_that_appears_meanwhile)
{
    cr_assert(p2pb_write_file("out", false, write_text, "race", NULL) == -1 && errno == EEXIST);
    expect_only("rival");
}

Test(write_file, a_failure_or_a_crash_leaves_the_old_file)
{
    command_write_file("out", "old");
    p2pb_error error = {0};
    cr_assert_eq(p2pb_write_file("out", true, write_text, "refuse", &error), -1);
    cr_assert_str_eq(error.message, "refused");
    expect_only("old");

    const pid_t child = fork();
    if (child == 0)
        _exit(p2pb_write_file("out", true, write_text, "die", NULL));
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    cr_assert_str_eq(command_read_file("out"), "old");
    if (open(".", O_TMPFILE | O_WRONLY, S_IRUSR) >= 0)
        expect_only("old");
}

Test(write_file, a_link_and_a_private_mode_survive)
{
    command_write_file("out", "old");
    cr_assert(chmod("out", S_IRUSR | S_IWUSR) == 0 && symlink("out", "link") == 0);
    cr_assert_eq(p2pb_write_file("link", true, write_text, "new", NULL), 0);
    expect_only("new");
    struct stat status;
    cr_assert(stat("out", &status) == 0 && (status.st_mode & ACCESSPERMS) == (S_IRUSR | S_IWUSR));
}

Test(write_file, redirected_standard_output_is_appended_to)
{
    command_write_file("out", "before ");
    cr_assert_geq(dup2(open("out", O_WRONLY | O_APPEND), STDOUT_FILENO), 0);
    cr_assert_eq(p2pb_write_file("/dev/stdout", true, write_text, "after", NULL), 0);
    expect_only("before after");
}

Test(write_file, a_refusal_names_the_file_and_the_cause)
{
    p2pb_error full = {0};
    cr_assert_eq(p2pb_write_file("/dev/full", true, write_text, "text", &full), -1);
    cr_assert_str_eq(full.message, "cannot write /dev/full: No space left on device");
    p2pb_error absent = {0};
    cr_assert_eq(p2pb_write_file("absent/out", true, write_text, "text", &absent), -1);
    cr_assert_str_eq(absent.message, "cannot write absent/out: No such file or directory");
}

Test(write_file, folders_are_made_with_their_parents)
{
    cr_assert(p2pb_make_folder("a//b/", NULL) == 0 && p2pb_make_folder("a/b", NULL) == 0);
    command_write_file("a/b/file", "");
    p2pb_error error = {0};
    cr_assert_eq(p2pb_make_folder("a/b/file/c", &error), -1);
    cr_assert_str_eq(error.message, "cannot create the folder a/b/file: Not a directory");
    cr_assert_eq(p2pb_make_folder("", NULL), -1);
}
