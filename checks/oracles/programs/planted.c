/* Each comment at the end of a line is the finding there: function, count and status. */
#define EXTEND(x) __asm__ volatile("sext.w %0, %0" : "+r"(x))

volatile int narrow = 5;

__attribute__((noinline)) long f(long x) {
    EXTEND(x); // f 1000000 observed
    return x;
}

__attribute__((noinline)) long once_large(long x) {
    EXTEND(x);
    return x;
}

__attribute__((noinline)) long loaded(long choice) {
    long x = narrow;
    if (choice & 1) x = narrow >> 1;
    EXTEND(x); // loaded 1000000 proved
    return x;
}

int main(void) {
    long sum = 0;
    for (long i = 0; i < 1000000; i++)
        sum += f(i) + once_large(i == 999000 ? i << 20 : i) + loaded(i);
    return sum == 0;
}
