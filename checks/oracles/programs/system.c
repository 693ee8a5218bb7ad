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
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <termios.h>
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

/* Descriptor 3 is inherited, and 4 is a terminal. */
static void descriptors(void) {
    char text[64] = "";
    int ends[2], count = -1, file = open("log", O_RDWR | O_CREAT | O_CLOEXEC | O_DSYNC, 0666);
    SHOW(file);
    SHOW(write(3, "to three\n", 9) + write(open("/dev/fd/3", O_WRONLY), "again\n", 6));
    SHOW(lseek(file, 0, SEEK_END));
    SHOW(fcntl(file, F_GETFL) & O_SYNC);
    SHOW(fcntl(open("log", O_RDONLY | O_NOATIME | O_SYNC), F_GETFL) & (O_NOATIME | O_SYNC));
    SHOW(pipe2(ends, O_CLOEXEC | O_NONBLOCK));
    SHOW(pipe2(ends, O_APPEND));
    int all[] = {3, file, dup(file), dup3(file, 50, O_CLOEXEC), dup2(file, 51), ends[1],
                 fcntl(file, F_DUPFD, 52), fcntl(file, F_DUPFD_CLOEXEC, 52)};
    for (int at = 0; at < 8; at++) SHOW(fcntl(all[at], F_GETFD));
    SHOW(fcntl(50, F_SETFD, 0) + fcntl(51, F_SETFD, FD_CLOEXEC) + ioctl(52, FIOCLEX) + ioctl(53, FIONCLEX));
    for (int number = 50; number < 55; number++) SHOW(fcntl(number, F_GETFD));
    SHOW(dup3(file, file, 0));
    SHOW(dup3(file, 60, O_APPEND));
    SHOW(fcntl(file, F_DUPFD, -1));
    SHOW(read(ends[0], text, 1));
    SHOW(ioctl(ends[0], FIONBIO, &(int){0}) + (fcntl(ends[0], F_GETFL) & O_NONBLOCK));
    SHOW(read(ends[0], text, 0));
    SHOW(pread(ends[0], text, 1, 0));
    SHOW(poll(&(struct pollfd){ends[1], POLLWRNORM}, 1, 0));
    SHOW(write(ends[1], "abc", 3) + pwrite(file, "hello", 5, 0));
    SHOW(ioctl(ends[0], FIONREAD, &count) ?: count);
    SHOW(ioctl(file, FIONREAD, &count) ?: count);
    SHOW(tcflush(file, TCIFLUSH));
    struct termios modes;
    SHOW(tcgetattr(4, &modes));
    for (int at = 0; at <= VEOL2; at++) printf("%d ", modes.c_cc[at]);
    SHOW(posix_fadvise(ends[0], 0, 0, POSIX_FADV_RANDOM));
    SHOW(posix_fadvise(file, 0, 0, 99));
    SHOW(dup2(open(".", O_RDONLY), 70) + access("/proc/self/fd/70/log", R_OK));
    SHOW(open("/dev/fd/71", O_RDONLY));
    SHOW(mkdir("inner", 0777) + chdir("inner") + access("/proc/self/cwd/../log", R_OK));
    SHOW(chdir("/dev/fd/70") + rmdir("inner") + unlink("log"));
    SHOW(readlink("/proc/self/exe", text, 0));
}

static char *map(char *at, int access, int flags, int file) {
    return mmap(at, 4096, access, flags | (at ? MAP_FIXED : 0), file, 0);
}

static void mappings(void) {
    static const char constant[8192] __attribute__((aligned(4096))) = "constant";
    int both = PROT_READ | PROT_WRITE, zero = open("/dev/zero", O_RDWR);
    int program = open("/proc/self/exe", O_RDONLY);
    char *pages = mmap(NULL, 5 * 4096, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(map(pages + 4096, both, MAP_SHARED, zero) - pages);
    SHOW(map(pages + 2 * 4096, both, MAP_PRIVATE, zero) - pages);
    for (int page = 0; page < 5; page++) pages[page * 4096] += 7;
    SHOW(map(pages + 3 * 4096, PROT_READ, MAP_PRIVATE, program) - pages);
    SHOW(mprotect(pages, 4096, PROT_READ) + madvise(pages, 5 * 4096, MADV_DONTNEED));
    for (int page = 0; page < 5; page++) SHOW(pages[page * 4096]);
    SHOW(madvise((void *)constant, 4096, MADV_DONTNEED) + *(volatile char *)constant);
    SHOW(map(NULL, both, MAP_SHARED, program));
    SHOW(map(NULL, PROT_READ, MAP_PRIVATE, open("/dev/zero", O_WRONLY)));
    SHOW(map(NULL, PROT_READ, MAP_PRIVATE, open("/dev/null", O_RDONLY)));
    SHOW(map(NULL, PROT_READ, MAP_ANONYMOUS, -1));
    SHOW(mprotect(pages, 4096, 0x100));
    SHOW(msync(pages, 4096, MS_SYNC | MS_ASYNC));
    SHOW(munmap(pages, 0));
    SHOW(munmap(pages, 4096) + msync(pages, 4096, MS_SYNC));
}

/* SIGHUP is ignored from the start. */
static void process(void) {
    struct rusage usage;
    struct rlimit limit;
    struct timespec time;
    stack_t stack = {0};
    sigset_t set;
    SHOW(raise(SIGHUP));
    SHOW(sigaltstack(NULL, &stack) + stack.ss_flags);
    SHOW(sigaltstack(&(stack_t){malloc(65536), 0, 65536}, NULL) + sigaltstack(NULL, &stack));
    SHOW(stack.ss_size);
    SHOW(sigemptyset(&set) + sigaddset(&set, SIGUSR1) + sigprocmask(SIG_BLOCK, &set, NULL));
    SHOW(raise(SIGUSR1) + (signal(SIGUSR1, SIG_IGN) == SIG_DFL) + (signal(SIGUSR1, SIG_DFL) == SIG_IGN));
    SHOW(sigprocmask(SIG_UNBLOCK, &set, NULL));
    SHOW(getrusage(RUSAGE_CHILDREN, &usage) + usage.ru_utime.tv_usec);
    SHOW(getrusage(7, &usage));
    SHOW(getrlimit(RLIMIT_CORE, &limit) + limit.rlim_cur);
    SHOW(clock_getres(CLOCK_MONOTONIC_COARSE, &time) + time.tv_nsec);
    SHOW(getrandom(&limit, 8, 0x100));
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
    descriptors();
    files();
    memory();
    mappings();
    process();
    control(argc);
    fflush(stdout);
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "constant")) *(volatile char *)"constant" = 0;
    return 42;
}
