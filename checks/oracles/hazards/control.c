/* setjmp, variable arguments, jump tables, computed gotos, a variable frame, many arguments to a
   local function, registers kept across a call, atomics, volatile accesses and inline assembly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#define APART __attribute__((noinline))

static jmp_buf back;
static volatile unsigned short port;
static unsigned counter;
static unsigned char flag;

APART static void leave(int code) {
    if (code % 3) longjmp(back, code);
}

APART static unsigned jumps(int start) {
    volatile unsigned rounds = 0;
    unsigned kept = (unsigned short)(start * 999);
    int code = setjmp(back);
    if (++rounds < 9) leave(code + start + 1);
    return kept + rounds * code;
}

APART static long long spread(int count, ...) {
    va_list rest;
    long long sum = 0;
    va_start(rest, count);
    while (count--) sum = sum * 3 + (count & 1 ? va_arg(rest, long long) : va_arg(rest, int));
    va_end(rest);
    return sum;
}

APART static int table(unsigned choice, int x) {
    switch (choice) {
    case 0: x = (unsigned char)x; /* falls through */
    case 1: x = (short)(x + 1); /* falls through */
    case 2: return (unsigned char)x + 300;
    case 3: x >>= 3; /* falls through */
    case 4: return (unsigned short)x;
    case 5: return x * 12;
    case 7: return -x;
    default: return x ^ choice;
    }
}

APART static unsigned threaded(const unsigned char *code, unsigned x) {
    static void *const steps[] = {&&stop, &&narrow, &&grow};
    goto *steps[*code++];
narrow:
    x &= 255;
grow:
    x = (x & 0xffff) * 1000 + (unsigned char)x;
    goto *steps[*code++];
stop:
    return x;
}

APART static int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k) {
    return (a - b) * (c ^ d) + (e | f) - g * h + (i << 2) - j * k;
}

APART static int tiny(int x) { return (short)(x * 5) + 1; }

APART static int across(int x, int y, int z) {
    int p = x * y, q = y ^ z, r = z - x;
    return tiny(p) * q + tiny(q) * r + tiny(r) * p + x + y + z;
}

APART static int varying(int size) {
    volatile int sum = size;
    int cells[size + 1];
    for (int at = 0; at <= size; at++) cells[at] = table(at, sum), sum = sum + cells[at / 2];
    return sum;
}

APART static unsigned shared(unsigned x) {
    unsigned expected = counter;
    __atomic_compare_exchange_n(&counter, &expected, expected + x, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    __atomic_fetch_nand(&counter, x | 0x55, __ATOMIC_ACQ_REL);
    __atomic_store_n(&flag, x, __ATOMIC_RELEASE);
    port = x;
    port = port + port;
    __asm__ volatile("addi %0, %0, 1\n1: addi %0, %0, 0" : "+r"(x));
    return __atomic_fetch_add(&counter, 3, __ATOMIC_RELAXED) + port + flag + x;
}

int main(void) {
    static const unsigned char code[] = {2, 2, 1, 2, 1, 1, 2, 0};
    unsigned sum = 1;
    for (int n = 0; n < 300; n++) {
        int x = sum * 2654435761u;
        sum = sum * 31 + jumps(n % 5) + spread(4, 1LL << 40, x, (long long)x, -n);
        sum = sum * 31 + table(n % 9, x >> 5) + threaded(code + n % 7, x) + varying(n % 9);
        sum = sum * 31 + many(n, x & 99, 3, x & 7, n, 6, n % 4, 8, x & 1023, n, n - 9);
        sum = sum * 31 + across(n, x & 255, x >> 24) + shared(x);
    }
    printf("%u\n", sum);
}
