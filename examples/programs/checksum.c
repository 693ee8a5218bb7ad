/* A small program to optimize and to profile. Its argument is the number of bytes to sum. */
#include <stdio.h>
#include <stdlib.h>

unsigned checksum(const unsigned char *bytes, unsigned count, const unsigned *table) {
    unsigned short low = 1, high = 0;
    for (unsigned i = 0; i + 1 < count; i += 2) {
        unsigned word = bytes[i] | bytes[i + 1] << 8;
        low += table[word % 61];
        high += low;
    }
    return (unsigned)high << 16 | low;
}

int main(int argc, char **argv) {
    unsigned count = argc > 1 ? atoi(argv[1]) : 100, table[61];
    unsigned char *bytes = malloc(count);
    for (unsigned i = 0; i < 61; i++) table[i] = i * i;
    for (unsigned i = 0; i < count; i++) bytes[i] = i * 7;
    printf("%08x\n", checksum(bytes, count, table));
}
