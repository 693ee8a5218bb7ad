/* Uses the system as ordinary programs do, and prints what comes of it. Run in an empty folder. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long)(call)))

static void show(const char *call, long result) {
    printf("%s = %ld %s\n", call, result, result == -1 ? strerror(errno) : "");
}

static void files(void) {
    char text[64] = "";
    struct stat about;
    umask(027);
    SHOW(mkdir("folder", 0777));
    SHOW(chdir("folder"));
    SHOW(strcmp(strrchr(getcwd(NULL, 0), '/'), "/folder"));
    int file = open("a", O_RDWR | O_CREAT | O_EXCL, 0666);
    SHOW(open("a", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(writev(file, (struct iovec[]){{"hello, ", 7}, {"world", 5}}, 2));
    SHOW(pwrite(file, "W", 1, 7));
    SHOW(lseek(file, -5, SEEK_END));
    SHOW(readv(file, (struct iovec[]){{text, 2}, {text + 2, 9}}, 2));
    SHOW(pread(file, text + 5, 5, 0));
    SHOW(pread(file, (void *)8, 5, 0));
    SHOW(fcntl(file, F_GETFL) & O_ACCMODE);
    SHOW(dup2(file, 40));
    SHOW(ftruncate(40, 9));
    SHOW(futimens(file, (struct timespec[]){{1, 2}, {3, 4}}));
    SHOW(isatty(file));
    char *mapped = mmap(NULL, 9, PROT_READ, MAP_PRIVATE, file, 0);
    printf("%s %s\n", text, mapped);
    SHOW(close(file) + close(file));
    SHOW(rename("a", "b") + link("b", "c") + symlink("b", "d"));
    SHOW(readlink("d", text, sizeof text));
    SHOW(stat("d", &about));
    printf("%o %ld %d %ld\n", about.st_mode, about.st_size, about.st_nlink, about.st_mtime);
    SHOW(access("a", R_OK));
    struct dirent **entries;
    for (int count = scandir(".", &entries, NULL, alphasort); count--;)
        printf("%s %d\n", entries[count]->d_name, entries[count]->d_type);
    SHOW(remove("b") + remove("c") + remove("d") + chdir("..") + rmdir("folder"));
    int ends[2];
    SHOW(pipe(ends) + poll(&(struct pollfd){ends[0], POLLIN}, 1, 2) + write(ends[1], "xy", 2));
    SHOW(poll((struct pollfd[]){{ends[0], POLLIN}, {-1, POLLIN}, {99, POLLIN}}, 3, -1));
    SHOW(read(ends[0], text, 9));
    close(ends[0]);
    signal(SIGPIPE, SIG_IGN);
    SHOW(write(ends[1], "z", 1));
}

static void memory(void) {
    long sum = 0;
    char *growing = NULL;
    for (size_t size = 64; size < 40 << 20; size *= 3) {
        char *zeros = calloc(size, 1);
        growing = realloc(growing, size);
        growing[size / 2] = size % 101;
        sum += zeros[size / 2] + (size > 64 ? growing[size / 6] : 0);
        memset(zeros, 1, size);
        free(zeros);
    }
    SHOW(sum);
    SHOW(malloc(1L << 60) == NULL);
}

static jmp_buf back;

static int apply(int (*function)(int)) { return function(1) + function(2); }

static void control(int base) {
    /* gcc writes code for this on the stack. */
    int add(int x) { return x + base; }
    int multiply(int x) { return x * base; }
    for (int round = 0; round < 3000; round++) base += apply(round % 3 ? add : multiply) % 3;
    SHOW(base);
    if (!setjmp(back)) longjmp(back, 1);
    atomic_int counter = 5;
    SHOW(atomic_compare_exchange_strong(&counter, &(int){5}, 7) + atomic_fetch_add(&counter, 1));
    fesetround(FE_UPWARD);
    printf("%a %La %d\n", sin(base) / 3, expl(base % 7), fetestexcept(FE_ALL_EXCEPT));
}

int main(int argc, char **argv) {
    char line[64];
    struct utsname names;
    printf("%d %s %s %s", argc, argv[1], getenv("GREETING"), fgets(line, sizeof line, stdin));
    SHOW(uname(&names) + strcmp(names.machine, "riscv64"));
    SHOW(usleep(1000) + (time(NULL) > 1000000000) + (clock() >= 0));
    files();
    memory();
    control(argc);
    fflush(stdout);
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "constant")) *(volatile char *)"constant" = 0;
    return 42;
}
