/* Makes the call that argv[1] names, on the absolute paths argv[2] and argv[3]. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CASE(name, call) if (!strcmp(argv[1], name)) printf("%ld\n", (long)(call))

int main(int argc, char **argv) {
    char *a = argv[2], *b = argv[3], text[9];
    struct stat about;
    CASE("unlink", unlink(a));
    CASE("rmdir", rmdir(a));
    CASE("mkdir", mkdir(a, 0777));
    CASE("rename", rename(a, b));
    CASE("link", link(a, b));
    CASE("symlink", symlink("target", a));
    CASE("chmod", chmod(a, 0700));
    CASE("utimensat", utimensat(AT_FDCWD, a, (struct timespec[]){{1}, {1}}, 0));
    CASE("write", write(open(a, O_WRONLY | O_CREAT | O_TRUNC, 0666), "new", 3));
    CASE("read", read(open(a, O_RDONLY), text, sizeof text));
    CASE("stat", stat(a, &about) ?: about.st_size);
    CASE("access", access(a, F_OK));
    CASE("readlink", readlink(a, text, sizeof text));
    CASE("chdir", chdir(a));
}
